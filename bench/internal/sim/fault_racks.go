package sim

import (
	"context"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

var rackFailure = kind{"rack_failure", func(f *faulty) bool { return f.hosts.failRack(f.net.outage()) }}

// failRack cuts the link or the power of a random worker's rack. Either way its workers fall silent together.
func (h *hosts) failRack(outage time.Duration) (found bool) {
	n, cut := h.f.net, &island{}
	rack, power := pick(n.dice, h.workers...).machine.Labels[fleet.RackLabel], n.oneIn(2)
	for _, w := range h.workers {
		switch {
		case w.machine.Labels[fleet.RackLabel] != rack || !w.alive() || w.island != nil:
			continue
		case power:
			w.stop(false, outage)
			n.after(outage, w.restart)
		default:
			w.moveTo(cut)
		}
		found = true
	}
	cut.review()
	n.after(outage, cut.heal)
	return found
}

// Fate is what was foreseen of a job with a deadline, and what became of it.
type Fate struct {
	Foreseen bool
	Chance   float64
	Met      bool
}

// forecastAfter is how long after its acceptance a job's forecast is read.
const forecastAfter = 100 * time.Millisecond

// RunWithFailingRacks has nothing fail but racks, which stay down for the given time. Vary sets further fields of each job.
func RunWithFailingRacks(ctx context.Context, cluster Cluster, settings proto.Settings, jobs []workload.Job, outage time.Duration, vary func(*job.Spec)) ([]Fate, error) {
	estimates := make([]time.Duration, len(jobs))
	for i := range jobs {
		estimates[i] = jobs[i].Stated
	}
	f := newFaulty(newWorld(cluster, settings, jobs, estimates), scenario{
		kinds: []kind{{rackFailure.name, func(f *faulty) bool { return f.hosts.failRack(outage) }}},
		until: Horizon, quirks: slices.Repeat([]quirks{{vary: vary}}, len(jobs)), forecasts: true,
	})
	if _, err := f.run(ctx); err != nil {
		return nil, err
	}
	fates := make([]Fate, len(jobs))
	for i, d := range f.referee.dossiers {
		fates[i].Met = d.succeeded()
		if d.forecast != nil {
			fates[i].Foreseen, fates[i].Chance = true, d.forecast.Chance
		}
	}
	return fates, nil
}
