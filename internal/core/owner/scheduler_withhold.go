package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Small tasks take resources as they come free, so a large one might never find enough at once.
// When none of its like has started for a while, a worker is asked to withhold them. That worker may
// be busy for days, so one more is asked each time that the wait doubles.
const (
	leastPatience  = 250 * time.Millisecond
	mostPatience   = time.Minute
	maxWithholders = 16
	// maxWithheld is for how many groups one worker is asked. It withholds only for the best-ranked at a time.
	maxWithheld     = 8
	longestDoubling = 24 * time.Hour
)

// starvation is a group's wait for resources.
type starvation struct {
	starvesAt   proto.Time
	patience    time.Duration
	served      bool // since the last event
	withholders []*workerView
}

func (g *group) firstPatience() time.Duration {
	return min(max(g.job.estimate.Mean(), leastPatience), mostPatience)
}

func (s *Scheduler) watchStarvation(now proto.Time, g *group, out *Outbox) {
	if g.ready == 0 || g.served || !s.policy.Pooled {
		s.stopWithholding(g, out)
	}
	if g.served = false; g.ready > 0 && g.starvesAt == proto.Never && s.policy.Pooled {
		g.patience = g.firstPatience()
		g.starvesAt = now + g.patience
	}
}

func (s *Scheduler) onStarving(now proto.Time, g *group, out *Outbox) {
	g.withholders = slices.DeleteFunc(g.withholders, func(v *workerView) bool { return v.gone })
	if t := g.backlog.tenant; t.starving == g || t.starving == nil && s.allowanceOf(g) == 0 {
		if t.starving = nil; g.ready > 0 && g.pool.workers > 0 {
			t.starving = g
		}
	}
	itsTurn := g.starving == g || g.starving == nil && now-g.servedAt >= g.firstPatience()
	if itsTurn && g.ready > 0 && s.allowanceOf(g) > 0 && len(g.withholders) < maxWithholders {
		s.withhold(now, g, out)
	}
	if g.patience = min(2*g.patience, longestDoubling); len(g.withholders) == 0 {
		g.patience = min(g.patience, mostPatience)
	}
	g.starvesAt = now + g.patience
}

// withhold asks, of a few workers, the one that has the least held by long tasks.
func (s *Scheduler) withhold(now proto.Time, g *group, out *Outbox) {
	const candidates = 32
	var best *workerView
	taken := func(v *workerView) float64 {
		return proto.DominantShare(v.occupancy.Long, v.slots, v.occupancy.Held, v.info.Resources)
	}
	left, dearest := candidates, s.dearestFor(g)
	for v, place := range s.fleet.samplerOf(g.pool).Draw(s.rng) {
		if !g.pool.has(v, place) || !v.usable() || v.slotsFor(g.lane) < g.backlog.kind.Width() || !g.backlog.allows(v) || v.price() > dearest {
			continue
		}
		// One that was asked may have spent its reservation on a claim that came too late.
		asked := slices.Contains(g.withholders, v)
		heeds := asked || len(v.withheldFor) < maxWithheld || g.Before(v.lastWithheld())
		if heeds && (best == nil || !asked && (taken(v) < taken(best) || slices.Contains(g.withholders, best))) {
			best = v
		}
		if left--; left == 0 {
			break
		}
	}
	if best == nil {
		return
	}
	if g.starving = g; !slices.Contains(g.withholders, best) {
		if len(best.withheldFor) == maxWithheld {
			best.lastWithheld().release(best, out)
		}
		g.withholders, best.withheldFor = append(g.withholders, best), append(best.withheldFor, g)
	}
	r := g.reservation(1)
	r.Priority, r.Due = g.rank.Priority, g.rank.Due-now
	out.Send(best.id, &proto.Withhold{Reservation: r})
}

func (v *workerView) lastWithheld() *group { return slices.MaxFunc(v.withheldFor, (*group).compare) }

// release tells a worker to withhold for the group no longer.
func (g *group) release(v *workerView, out *Outbox) {
	g.withholders = slices.DeleteFunc(g.withholders, func(other *workerView) bool { return other == v })
	v.withheldFor = slices.DeleteFunc(v.withheldFor, func(other *group) bool { return other == g })
	if !v.gone {
		out.Send(v.id, &proto.Withhold{Reservation: proto.Reservation{Group: g.id}})
	}
}

func (*Scheduler) stopWithholding(g *group, out *Outbox) {
	for len(g.withholders) > 0 {
		g.release(g.withholders[0], out)
	}
	if t := g.backlog.tenant; t.starving == g {
		t.starving, t.freed = nil, true
	}
	if g.withholders, g.starvesAt = nil, proto.Never; g.starving == g {
		g.starving = nil
	}
}
