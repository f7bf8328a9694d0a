package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	planning "github.com/harrier-sched/harrier/internal/plan"
)

// planDelay is what a plan takes. A clock would make runs differ, so only steps end its search.
const planDelay = 2 * time.Millisecond

// cores makes the state machines of a cluster, and solves their plans.
type cores struct {
	Cluster
	settings proto.Settings
	rng      *rand.Rand
	alike    workload.Node // every worker's, unless the cluster lists them
	plans    int
}

// machine is the one at a place among the workers.
func (c *cores) machine(id proto.NodeID, place int) machine {
	m := machine{Node: &c.alike, id: id, speed: dealt(c.Speeds, place, 1), cost: dealt(c.Costs, place, 0), lends: c.Lend && c.settings.Policy.Lends}
	if c.Nodes != nil {
		m.Node = &c.Nodes[place]
	}
	if c.Racks > 0 {
		m.rack = place * c.Racks / c.Workers
		racked := *m.Node
		racked.Labels = map[string]string{fleet.RackLabel: fmt.Sprint("rack-", m.rack+1)}
		maps.Copy(racked.Labels, m.Labels)
		m.Node = &racked
	}
	return m
}

// dealt is a worker's of some values.
func dealt(values []float64, place int, otherwise float64) float64 {
	if len(values) == 0 {
		return otherwise
	}
	return values[place%len(values)]
}

func (c *cores) newScheduler(id proto.NodeID, term uint64) *owner.Scheduler {
	cfg := owner.SchedulerConfig{ID: id, Settings: c.settings, Rand: c.rng, RoundTrip: 2 * c.Delay, Term: term, Planner: c.Planner, Rates: c.Rates}
	if c.Planner == Blind {
		cfg.Planner, cfg.Blind = central.NoPlanner, true
	}
	return owner.NewScheduler(cfg)
}

func (c *cores) newWorker(m *machine, name string, board *worker.Board) (*worker.Worker, *proto.WorkerInfo) {
	core := worker.New(worker.Config{
		ID: m.id, Name: name, Labels: m.Labels, Slots: m.Slots, Lends: m.lends, Resources: m.Resources, Policy: c.settings.Policy, Board: board, Rand: c.rng,
	})
	return core, &proto.WorkerInfo{
		ID: m.id, Name: name, Slots: m.Slots, Lends: m.lends, Labels: m.Labels, Resources: m.Resources, Funcs: taskFuncs, Speed: m.speed, Cost: m.cost,
	}
}

func (c *cores) solve(request *central.PlanRequest) {
	c.plans++
	request.Solve(planning.Budget{Steps: central.PlanSteps}, c.Seed+uint64(c.plans))
}
