package bench

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier"
	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/bench/internal/yardstick"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// SimConfig describes a simulated cluster. Only Workers, or Nodes, is required.
type SimConfig struct {
	Workers int
	Slots   int // of each worker; 1 by default
	// Nodes is the path of a list of nodes as in Alibaba's GPU trace, in place of Workers and Slots.
	Nodes      string
	Schedulers int // 10 by default; they take the jobs in turn, and the first is the central
	// Policy is harrier (the default), sparrow, hawk or eagle, or one of the yardsticks random,
	// per-task, batch and omniscient.
	Policy string
	// Cutoff is the mean task time from which a job is long. By default it sets itself.
	Cutoff time.Duration
	// Reserve is the fraction of slots kept from long tasks. By default it is 0.1, and none where workers lend.
	Reserve *float64
	// Estimates is what schedulers are told of a job's mean task time: exact (the default), none,
	// stated (as the trace has it), noisy:F (off by up to F times either way) or off:F (by up to the
	// fraction F). With each:F every task has an estimate of its own, off by up to that fraction.
	Estimates string
	// Speeds and Costs, of a slot-second, are dealt out to the workers in turn. A task takes its time over its worker's speed.
	Speeds, Costs []float64
	// Planner is the central's: race by default, or none for the next free slot. With blind, tasks do not even
	// prefer the worker that has their inputs.
	Planner string
	// Racks divides the workers into so many, and has the tasks of a workflow fetch their files. RackRate is the bytes a second of
	// each worker's link, 125 million by default, and CrossRackRate those of each rack's, 12.5 million by default.
	Racks                   int
	RackRate, CrossRackRate float64
	// NoLend keeps long tasks from lending their slots under the policy harrier, so that it has a reserve.
	NoLend bool
	// QoS is that of every job.
	QoS harrier.QoS
	// TenantWeights is the tenants' parts of a cluster that they contend for; 1 by default.
	TenantWeights map[string]float64
	// Speedup divides the times between arrivals. PeakLoad chooses it instead: so that the tasks, if
	// none waited, would at their peak hold this fraction of the resource that they want most.
	Speedup, PeakLoad float64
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
	maxLinks  = 10_000_000 // workers times schedulers
	maxSlots  = 10_000_000
	maxDelay  = time.Minute
	maxWeight = 1e6
)

// Simulate runs a workload to its end. The same arguments give the same report.
func Simulate(ctx context.Context, w *Workload, cfg SimConfig) (*Report, error) {
	var nodes []workload.Node
	if cfg.Nodes != "" {
		if cfg.Workers != 0 || cfg.Slots != 0 {
			return nil, job.Errorf(job.Invalid, "nodes: the list gives the workers and their slots; leave those out")
		}
		var err error
		if nodes, err = workload.ReadNodeFile(cfg.Nodes); err != nil {
			return nil, err
		}
		cfg.Workers = len(nodes)
	}
	cfg = cfg.withDefaults()
	if problem := cfg.check(w); problem != "" {
		return nil, job.Errorf(job.Invalid, "%s", problem)
	}
	t, err := newTrial(w, cfg, nodes)
	if err != nil {
		return nil, err
	}
	estimates, err := workload.Estimates(t.jobs, cfg.Estimates, cfg.Seed)
	if err != nil {
		return nil, err
	}

	var result sim.Result
	switch policy, unknown := proto.PolicyNamed(cfg.Policy); {
	case unknown == nil:
		result, err = sim.Run(ctx, t.Cluster, cfg.settings(policy), t.jobs, estimates)
	case slices.Contains(yardstick.Names, cfg.Policy) && cfg.Faults > 0:
		err = job.Errorf(job.Invalid, "faults: the yardstick %s has no model of them; choose harrier, sparrow, hawk or eagle", cfg.Policy)
	case slices.Contains(yardstick.Names, cfg.Policy) && (!t.Plain(t.jobs) || len(cfg.Speeds)+len(cfg.Costs) > 0):
		err = job.Errorf(job.Invalid, "policy: the yardstick %s has no model of nodes, speeds, costs, tenants or graphs; choose harrier, sparrow, hawk or eagle", cfg.Policy)
	case slices.Contains(yardstick.Names, cfg.Policy):
		result, err = yardstick.Run(ctx, cfg.Policy, t.Cluster, t.jobs)
	default:
		err = job.Errorf(job.Invalid, "%v, or a yardstick: %s", unknown, strings.Join(yardstick.Names, ", "))
	}
	if err != nil {
		return nil, err
	}
	return newReport(w, &t, cfg, result), nil
}

func (c SimConfig) withDefaults() SimConfig {
	c.Slots = cmp.Or(c.Slots, 1)
	c.Schedulers = cmp.Or(c.Schedulers, 10)
	c.Policy = cmp.Or(c.Policy, "harrier")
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
	case !(c.reserve() >= 0 && c.reserve() < 1):
		return "reserve: it must be at least 0 and under 1; 0.1 keeps a tenth of the slots from long tasks"
	case c.Delay < 0 || c.Delay > maxDelay:
		return "delay: it must be between 0 and a minute"
	case c.GossipDelay < 0 || c.GossipDelay > maxDelay:
		return "gossip delay: it must be between 0 and a minute"
	case c.Faults < 0:
		return "faults: it must be 0, for none, or above"
	case c.Speedup != 0 && c.PeakLoad != 0:
		return "speedup: a load chooses it; give one or the other"
	}
	for name, weight := range c.TenantWeights {
		if !(weight >= 1/maxWeight && weight <= maxWeight) {
			return "tenant weight: each must be between a millionth and a million"
		}
		if !slices.ContainsFunc(w.jobs, func(j workload.Job) bool { return j.Tenant == name }) {
			return "tenant weight: no job is of the tenant " + name + "; only generated jobs have tenants"
		}
	}
	return cmp.Or(c.checkUnequal(), c.checkRacks(w))
}
