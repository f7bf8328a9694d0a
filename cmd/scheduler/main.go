// Scheduler accepts jobs and places their tasks on a Harrier cluster's workers.
package main

import (
	"os"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/cli/daemon"
)

type grammar struct {
	command.VersionFlag
	daemon.Scheduler
}

func main() { os.Exit(command.Main("scheduler", "Run a Harrier scheduler.", new(grammar))) }
