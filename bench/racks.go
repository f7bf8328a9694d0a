package bench

import (
	"slices"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// Moved is the bytes that the tasks of a simulation with racks have fetched, by where they came from.
type Moved struct {
	FromScheduler int64 `json:"from_scheduler"`
	WithinRacks   int64 `json:"within_racks"`
	AcrossRacks   int64 `json:"across_racks"`
}

func (c SimConfig) rates() flow.Rates {
	return flow.Rates{WithinRack: c.RackRate, AcrossRacks: c.CrossRackRate}
}

func (c SimConfig) checkRacks(w *Workload) (problem string) {
	switch {
	case c.Racks == 0 && c.rates() != (flow.Rates{}):
		return "racks: the rates of links need them; give 1 or more"
	case c.Racks == 0:
		return ""
	case c.Racks < 0 || c.Racks > c.Workers:
		return "racks: there must be from 1 to as many as workers"
	case c.Faults > 0 || c.Nodes != "":
		return "racks: they go with neither faults nor a list of nodes; leave one out"
	case !slices.ContainsFunc(w.jobs, func(j workload.Job) bool { return j.Data != nil }):
		return "racks: no task has files to move; give a workflow that lists some"
	}
	return c.rates().Check()
}
