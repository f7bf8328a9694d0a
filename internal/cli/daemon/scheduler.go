package daemon

import (
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

// Scheduler is the command line of `scheduler` and `harrier scheduler`.
type Scheduler struct {
	Listen string `default:"127.0.0.1:7420" help:"Serve the HTTP API and the links here."`
	MemberFlags
	Central      bool `help:"Offer to place the cluster's long tasks."`
	CentralPeers int  `placeholder:"N" help:"How many centrals keep the durable jobs: 1, 3 or 5 (default: 1)."`
	SchedulingFlags
}

// Help is the text under the summary.
func (*Scheduler) Help() string {
	return `Without --join it starts a new cluster, and creates the token if there is none.

Examples:

	harrier scheduler --central
	harrier scheduler --central --data-dir /var/lib/harrier
	harrier scheduler --listen 127.0.0.1:7430 --join 127.0.0.1:7420

Each flag has a variable, such as HARRIER_SCHEDULER_LISTEN.`
}

// Run serves until a signal comes.
func (c *Scheduler) Run(p *command.Process) error {
	config, err := c.schedulerConfig()
	if err != nil {
		return err
	}
	return c.serve(p, len(c.Join) > 0, func(h *host) error {
		config.Config, config.Central, config.CentralPeers = c.config(c.Listen, h), c.Central, c.CentralPeers
		s, err := scheduler.Start(p.Stop, config)
		if err == nil {
			h.add("scheduler", s)
		}
		return err
	})
}
