package bench

import (
	"cmp"
	"slices"

	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// trial is a workload as it is put to one cluster.
type trial struct {
	sim.Cluster
	jobs    []workload.Job
	unfit   int
	speedup float64 // zero if the arrivals are the workload's own
}

func newTrial(w *Workload, cfg SimConfig, nodes []workload.Node) (t trial, err error) {
	t = trial{jobs: slices.Clone(w.jobs), speedup: cfg.Speedup, Cluster: sim.Cluster{
		Workers: cfg.Workers, Slots: cfg.Slots, Lend: !cfg.NoLend, Nodes: nodes, Schedulers: cfg.Schedulers,
		Delay: cfg.Delay, Gossip: cfg.GossipDelay, Seed: cfg.Seed, Faults: cfg.Faults, Warmup: cfg.Warmup,
		Speeds: cfg.Speeds, Costs: cfg.Costs, Planner: cfg.Planner, Racks: cfg.Racks, Rates: cfg.rates(),
	}}
	qos := job.QoS(cfg.QoS).OrNil()
	for i := range t.jobs {
		t.jobs[i].QoS = qos
	}
	if nodes == nil {
		nodes = make([]workload.Node, 1)
	}
	unfit := func(j workload.Job) bool {
		return !slices.ContainsFunc(nodes, func(n workload.Node) bool { return n.Fits(&j) })
	}
	t.jobs = slices.DeleteFunc(t.jobs, unfit)
	if t.unfit = len(w.jobs) - len(t.jobs); len(t.jobs) == 0 || t.unfit > 0 && t.Nodes == nil {
		return t, job.Errorf(job.Invalid, "nodes: the jobs ask for resources or labels that no worker has; give a list of nodes that have them")
	}
	if t.Capacity().Of(job.Slots) > maxSlots {
		return t, job.Errorf(job.Invalid, "nodes: they have over 10 million slots, one for each CPU; use a part of the list")
	}
	if cfg.PeakLoad != 0 {
		if t.speedup, err = workload.SpeedupFor(t.jobs, t.Capacity(), cfg.PeakLoad); err != nil {
			return t, err
		}
	}
	if t.speedup != 0 {
		if t.jobs, err = workload.SpedUp(t.jobs, t.speedup); err != nil {
			return t, err
		}
	}
	if last := t.jobs[len(t.jobs)-1].Due; cfg.Warmup < 0 || cfg.Warmup > last {
		return t, job.Errorf(job.Invalid, "warmup: it must be between 0 and %v, when the last job is due", last)
	}
	return t, nil
}

func (c SimConfig) reserve() float64 { return *cmp.Or(c.Reserve, new(float64(proto.DefaultReserve))) }

func (c SimConfig) settings(policy proto.Policy) proto.Settings {
	settings := proto.Settings{Policy: policy, Reserve: c.reserve(), ReserveGiven: c.Reserve != nil, Cutoff: c.Cutoff, Tenants: map[string]proto.TenantSettings{}}
	for name, weight := range c.TenantWeights {
		settings.Tenants[name] = proto.TenantSettings{Weight: weight}
	}
	return settings
}
