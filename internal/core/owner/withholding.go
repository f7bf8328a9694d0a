package owner

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// A group starves after the time of one of its tasks, within these bounds.
	leastStarving = 250 * time.Millisecond
	mostStarving  = time.Minute
	// maxWithholders is how many workers are asked for one group.
	maxWithholders = 16
	// maxWithheld is for how many groups one worker is asked. It withholds only for the best-ranked at a time.
	maxWithheld = 8
)

// starvingPauses is the times between asking one worker and the next.
var starvingPauses = backoff.Doubling{Longest: 24 * time.Hour}

// starvation is a sized group's wait for resources.
type starvation struct {
	at      proto.Time
	pause   time.Duration
	served  bool // since the last event
	workers []*fleet.Worker
}

func (s *starvation) noteServed() { s.served = true }

func starvesAfter(g *group) time.Duration {
	return min(max(g.job.times.Mean(), leastStarving), mostStarving)
}

// withholding keeps large tasks from starving. Small tasks take resources as they come free, so a large one
// might never find enough at once. When none of its like has started for a while, a worker is asked to withhold them.
// That worker may be busy for days, so one more is asked each time that the wait doubles.
type withholding struct {
	fleet    *fleet.Fleet
	rng      *rand.Rand
	backlogs *backlog.Set
	byWorker map[*fleet.Worker][]*group
}

// watch is called at the end of an event.
func (w *withholding) watch(now proto.Time, g *group, out *Outbox) {
	s := &g.starvation
	if g.ready == 0 || s.served {
		w.stop(g, out)
	}
	s.served = false
	if g.ready > 0 && s.at == proto.Never {
		s.pause = starvesAfter(g)
		s.at = now + s.pause
	}
}

// onStarving is called when the group's time is up. Planned says that the central places its tasks.
func (w *withholding) onStarving(now proto.Time, g *group, planned bool, out *Outbox) {
	s, t := &g.starvation, g.job.held.tenant
	for _, v := range slices.Clone(s.workers) {
		if v.Gone() {
			w.release(g, v, out)
		}
	}
	if kept := w.backlogs.CapKeptFor(t); kept == &g.Group || kept == nil && g.Allowance() == 0 {
		w.backlogs.KeepCap(t, nil)
		if g.ready > 0 && g.Pool().Workers() > 0 {
			w.backlogs.KeepCap(t, &g.Group)
		}
	}
	if g.MayHaveWithheld(now, starvesAfter(g)) && g.ready > 0 && g.Allowance() > 0 && len(s.workers) < maxWithholders {
		if v := w.choose(g, planned); v != nil {
			w.ask(now, g, v, out)
		}
	}
	s.pause = starvingPauses.After(s.pause)
	if len(s.workers) == 0 {
		s.pause = min(s.pause, mostStarving)
	}
	s.at = now + s.pause
}

// choose picks, of a few workers, the one that has the least held by long tasks. It takes one that was asked before
// only if there is no other: that one may have spent its reservation on a claim that came too late.
func (w *withholding) choose(g *group, planned bool) (best *fleet.Worker) {
	const candidates = 32
	left, dearest := candidates, w.dearestFor(g, planned)
	asked := func(v *fleet.Worker) bool { return slices.Contains(g.starvation.workers, v) }
	for v, place := range w.fleet.SamplerOf(g.Pool()).Draw(w.rng) {
		if !g.Pool().Has(v, place) || !v.Usable() || v.SlotsFor(g.Lane()) < g.Kind().Width() || !g.Own().Allows(v) || v.Price() > dearest {
			continue
		}
		heeds := asked(v) || len(w.byWorker[v]) < maxWithheld || g.Before(&w.lastAt(v).Group)
		if heeds && (best == nil || !asked(v) && (v.LongShare() < best.LongShare() || asked(best))) {
			best = v
		}
		left--
		if left == 0 {
			break
		}
	}
	return best
}

// dearestFor is the highest price of a worker that may withhold for a group. What is withheld is
// taken whatever the plan says, so a job that minds its cost asks only the cheapest.
func (w *withholding) dearestFor(g *group, planned bool) float64 {
	dearest, j := math.Inf(1), g.job
	if !planned || j.Spec.QoS == nil || j.Spec.QoS.Cost == 0 && !j.budgeted() {
		return dearest
	}
	for v := range w.fleet.Members(g.Pool()) {
		if v.Usable() && v.General() >= g.Kind().Width() {
			dearest = min(dearest, v.Price())
		}
	}
	return dearest
}

func (w *withholding) ask(now proto.Time, g *group, v *fleet.Worker, out *Outbox) {
	g.SetWithheld(true)
	if s := &g.starvation; !slices.Contains(s.workers, v) {
		if len(w.byWorker[v]) == maxWithheld {
			w.release(w.lastAt(v), v, out)
		}
		s.workers, w.byWorker[v] = append(s.workers, v), append(w.byWorker[v], g)
	}
	r := g.reservation(1)
	r.Priority, r.Due = g.Rank().Priority, g.Rank().Due-now
	out.Send(v.ID, &proto.Withhold{Reservation: r})
}

// lastAt is the worst-ranked of the groups for which a worker was asked.
func (w *withholding) lastAt(v *fleet.Worker) *group {
	return slices.MaxFunc(w.byWorker[v], func(a, b *group) int { return backlog.Compare(&a.Group, &b.Group) })
}

// release tells a worker to withhold for the group no longer.
func (w *withholding) release(g *group, v *fleet.Worker, out *Outbox) {
	g.starvation.workers = slices.DeleteFunc(g.starvation.workers, func(other *fleet.Worker) bool { return other == v })
	w.byWorker[v] = slices.DeleteFunc(w.byWorker[v], func(other *group) bool { return other == g })
	if len(w.byWorker[v]) == 0 {
		delete(w.byWorker, v)
	}
	if !v.Gone() {
		out.Send(v.ID, &proto.Withhold{Reservation: proto.Reservation{Group: g.ID}})
	}
}

// stop gives up all that is kept for a group.
func (w *withholding) stop(g *group, out *Outbox) {
	s, t := &g.starvation, g.job.held.tenant
	for len(s.workers) > 0 {
		w.release(g, s.workers[0], out)
	}
	if w.backlogs.CapKeptFor(t) == &g.Group {
		w.backlogs.KeepCap(t, nil)
		t.SetFreed(true)
	}
	s.workers, s.at = nil, proto.Never
	g.SetWithheld(false)
}
