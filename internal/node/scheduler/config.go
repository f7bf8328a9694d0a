package scheduler

import (
	"cmp"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

const (
	defaultRetain        = 7 * 24 * time.Hour
	defaultDurableRetain = 30 * 24 * time.Hour
	defaultMaxOutput     = 1 << 20
	maxMaxOutput         = 16 << 20
	defaultMaxJobs       = 100_000
)

// Config sets a scheduler up.
type Config struct {
	daemon.Config
	Settings  settings.Given
	Central   bool
	Planner   string        // what it plans with while it is the central; the default if empty
	Rates     flow.Rates    // for the planner flow
	Retain    time.Duration // if zero a week, and 30 days for durable jobs
	MaxOutput int           // 1 MiB if zero
	MaxJobs   int           // unfinished ones; 100,000 if zero
	// DataDir makes a central a peer of the journal of durable jobs, which has CentralPeers: 1 if zero.
	DataDir      string
	CentralPeers int
	// API serves the HTTP routes that the daemon does not serve itself. What it returns makes the handler of one token.
	API func(*keeper.Keeper) func(*client.Client, *access.Pass) fasthttp.RequestHandler
}

func (c *Config) retention(durable bool) time.Duration {
	if durable {
		return cmp.Or(c.Retain, defaultDurableRetain)
	}
	return cmp.Or(c.Retain, defaultRetain)
}

func (c *Config) check() error {
	switch {
	case c.MaxOutput < 0 || c.MaxOutput > maxMaxOutput:
		return job.Errorf(job.Invalid, "max-output: it must be between 1 byte and %d MiB", maxMaxOutput>>20)
	case c.Rates.Check() != "":
		return job.Errorf(job.Invalid, "cross-rack-rate: %s", c.Rates.Check())
	case c.MaxJobs < 0:
		return job.Errorf(job.Invalid, "max-jobs: it must be at least 1")
	case c.Retain < 0 || c.Retain > job.MaxDuration:
		return job.Errorf(job.Invalid, "retain: it must be a duration of up to a year")
	case c.DataDir != "" && !c.Central:
		return job.Errorf(job.Invalid, "data-dir: only a central keeps durable jobs; add --central")
	case c.DataDir == "" && c.CentralPeers != 0:
		return job.Errorf(job.Invalid, "central-peers: each peer needs a folder for the durable jobs; add --data-dir DIR")
	}
	return central.CheckPlanner(c.Planner)
}
