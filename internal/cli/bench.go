package cli

import (
	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/cli/simcmd"
	"github.com/harrier-sched/harrier/internal/job"
)

type benchCommand struct {
	clusterFlags
	simcmd.Bench
}

func (c *benchCommand) Run(p *command.Process, parsed *kong.Context) error {
	if c.ReadsRecords() {
		return c.Review(p, parsed)
	}
	if err := c.CheckWords(parsed.Args); err != nil {
		return err
	}
	cluster := bench.RunConfig{Addrs: c.Addr, TLSDir: c.TLSDir}
	if len(c.Addr) == 0 {
		return c.Measure(p, cluster, nil)
	}
	secret, err := c.token()
	if err != nil {
		return err
	}
	cluster.Token, cluster.TLSDir = secret.Value, c.tlsDir()
	return c.Measure(p, cluster, func() (int, error) {
		link, err := c.dial(p.Stop)
		if err != nil {
			return 0, err
		}
		defer link.Close()
		workers, err := link.Workers(p.Stop)
		sum, _ := job.Total(workers)
		if err == nil && sum.Slots == 0 {
			err = job.Errorf(job.Unschedulable, "the cluster has no workers; start one")
		}
		return sum.Slots, err
	})
}
