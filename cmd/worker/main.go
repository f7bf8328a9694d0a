// Worker runs tasks for the schedulers of a Harrier cluster.
package main

import (
	"os"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/cli/daemon"
)

type grammar struct {
	command.VersionFlag
	daemon.Worker
}

func main() { os.Exit(command.Main("worker", "Run a Harrier worker.", new(grammar))) }
