// Harrier runs many tasks at once, on this machine or on a cluster.
package main

import (
	"os"

	"github.com/harrier-sched/harrier/internal/cli"
)

func main() { os.Exit(cli.Main()) }
