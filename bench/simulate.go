package bench

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/bench/internal/yardstick"
	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/job"
)

// SimConfig describes a simulated cluster. Only Workers is required.
type SimConfig struct {
	Workers    int
	Slots      int // of each worker; 1 by default
	Schedulers int // 10 by default; they take the jobs in turn, and the first is the central
	// Policy is harrier (the default), sparrow, hawk or eagle, or one of the yardsticks random,
	// per-task, batch and omniscient.
	Policy string
	// Cutoff is the mean task time from which a job is long. By default it sets itself.
	Cutoff time.Duration
	// Reserve is the fraction of slots kept from long tasks; 0.1 by default.
	Reserve *float64
	// Estimates is what schedulers are told of a job's mean task time: exact (the default), none,
	// stated (as the trace has it), or noisy:F (off by up to F times either way).
	Estimates string
	// Warmup leaves the jobs that are due before it out of the summaries.
	Warmup      time.Duration
	Delay       time.Duration // of a message; 0.5 ms by default
	GossipDelay time.Duration // 400 ms by default
	// Faults is the mean time between faults, such as crashes and partitions. By default there are none.
	Faults time.Duration
	Seed   uint64
}

// The limits on a simulated cluster.
const (
	maxLinks = 10_000_000 // workers times schedulers
	maxSlots = 10_000_000
	maxDelay = time.Minute
)

// Simulate runs a workload to its end. The same arguments give the same report.
func Simulate(ctx context.Context, w *Workload, cfg SimConfig) (*Report, error) {
	cfg = cfg.withDefaults()
	if problem := cfg.check(w); problem != "" {
		return nil, job.Errorf(job.Invalid, "%s", problem)
	}
	estimates, err := workload.Estimates(w.jobs, cfg.Estimates, cfg.Seed)
	if err != nil {
		return nil, err
	}
	cluster := sim.Cluster{
		Workers: cfg.Workers, Slots: cfg.Slots, Schedulers: cfg.Schedulers,
		Delay: cfg.Delay, Gossip: cfg.GossipDelay, Seed: cfg.Seed, Faults: cfg.Faults,
	}

	var result sim.Result
	switch policy, unknown := core.PolicyNamed(cfg.Policy); {
	case unknown == nil:
		result, err = sim.Run(ctx, cluster, core.Settings{Policy: policy, Reserve: *cfg.Reserve, Cutoff: cfg.Cutoff}, w.jobs, estimates)
	case slices.Contains(yardstick.Names, cfg.Policy) && cfg.Faults > 0:
		err = job.Errorf(job.Invalid, "faults: the yardstick %s has no model of them; choose harrier, sparrow, hawk or eagle", cfg.Policy)
	case slices.Contains(yardstick.Names, cfg.Policy):
		result, err = yardstick.Run(ctx, cfg.Policy, cluster, w.jobs)
	default:
		err = job.Errorf(job.Invalid, "%v, or a yardstick: %s", unknown, strings.Join(yardstick.Names, ", "))
	}
	if err != nil {
		return nil, err
	}
	return newReport(w, cfg, result), nil
}

func (c SimConfig) withDefaults() SimConfig {
	c.Slots = cmp.Or(c.Slots, 1)
	c.Schedulers = cmp.Or(c.Schedulers, 10)
	c.Policy = cmp.Or(c.Policy, "harrier")
	c.Reserve = cmp.Or(c.Reserve, new(float64(core.DefaultReserve)))
	c.Estimates = cmp.Or(c.Estimates, "exact")
	c.Delay = cmp.Or(c.Delay, 500*time.Microsecond)
	c.GossipDelay = cmp.Or(c.GossipDelay, 400*time.Millisecond)
	return c
}

func (c SimConfig) check(w *Workload) (problem string) {
	switch {
	case w == nil || len(w.jobs) == 0:
		return "workload: it is empty; make one with Synthetic or ReadTrace"
	case c.Workers < 1:
		return "workers: it must be at least 1"
	case c.Slots < 1 || c.Slots > maxSlots/c.Workers:
		return "slots: it must be at least 1, and workers times slots at most 10 million"
	case c.Schedulers < 1 || c.Schedulers > maxLinks/c.Workers:
		return "schedulers: it must be at least 1, and workers times schedulers at most 10 million"
	case c.Cutoff < 0 || c.Cutoff > job.MaxDuration:
		return "cutoff: it must be between 0 and a year"
	case !(*c.Reserve >= 0 && *c.Reserve < 1):
		return "reserve: it must be at least 0 and under 1; 0.1 keeps a tenth of the slots from long tasks"
	case c.Delay < 0 || c.Delay > maxDelay:
		return "delay: it must be between 0 and a minute"
	case c.GossipDelay < 0 || c.GossipDelay > maxDelay:
		return "gossip delay: it must be between 0 and a minute"
	case c.Faults < 0:
		return "faults: it must be 0, for none, or above"
	}
	if last := w.jobs[len(w.jobs)-1].Due; c.Warmup < 0 || c.Warmup > last {
		return "warmup: it must be between 0 and " + last.String() + ", when the last job is due"
	}
	return ""
}
