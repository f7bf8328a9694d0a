package cli

import (
	"net"
	"runtime"

	"github.com/harrier-sched/harrier/internal/bridge"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/job"
)

// bridgeCommand is started by Python's Executor.
type bridgeCommand struct {
	Frames    int `arg:""`
	Questions int `arg:""`
}

func (c *bridgeCommand) Run(p *command.Process) error {
	frames, err := bridge.Inherit(c.Frames)
	if err != nil {
		return err
	}
	questions, err := bridge.Inherit(c.Questions)
	if err != nil {
		return err
	}
	datagrams, ok := questions.(*net.UnixConn)
	if !ok {
		return job.Errorf(job.Invalid, "descriptor %d is not a Unix socket", c.Questions)
	}
	runtime.GOMAXPROCS(1) // it only passes things on, and waking a second thread for each would double its cost
	return bridge.Serve(p.Stop, frames, datagrams)
}
