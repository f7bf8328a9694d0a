package owner

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
)

// perGroup is the protocol of Sparrow, Hawk and Eagle. A reservation is for one group of one job, each task
// gets its probes once, and the central queues long tasks at workers without waiting for free slots.
type perGroup struct {
	policy  proto.Policy
	fleet   *fleet.Fleet
	rng     *rand.Rand
	jobs    *roster
	queuer  *queuer
	central *centralLink
	recheck *recheck
	draws   draws
}

// reserved is the reservations that are out for one group.
type reserved struct {
	workers []*fleet.Worker // in order of their first
	counts  map[*fleet.Worker]int
	// The newest map of long work that came with a refusal.
	longMap        proto.LongMap
	longMapVersion uint64
}

func (r *reserved) add(v *fleet.Worker, count int) {
	if r.counts == nil {
		r.counts = map[*fleet.Worker]int{}
	}
	if _, known := r.counts[v]; !known {
		r.workers = append(r.workers, v)
	}
	r.counts[v] += count
}

func (r *reserved) remove(v *fleet.Worker, count int) {
	if held := r.counts[v]; held > 0 {
		r.counts[v] = max(0, held-count)
	}
}

func (p *perGroup) usesCentral(g *group) bool { return p.central.mayPlace(g) }

func (p *perGroup) seek(now proto.Time, j *Job, out *Outbox) {
	j.groups.attendToAll() // no further round would make up for a group that was left out
	p.queuer.catchUpJob(j)
	for _, g := range j.groups.all {
		switch lacking := g.cover.lacking(g.ready); {
		case g.Lane() != proto.LongLane || !p.usesCentral(g):
			p.probe(g, out)
		case g.ready == 0:
			g.demand.forget()
		case lacking > 0:
			p.central.demand(now, g, &proto.Demand{Tasks: lacking}, out)
		}
	}
}

// onAlarm has tasks whose placements have come to nothing demanded again.
func (*perGroup) onAlarm(now proto.Time, g *group, _ *Outbox) {
	if g.cover.retryAt <= now {
		g.cover.retry(proto.Never)
		if g.ready > 0 {
			g.cover.drop()
		}
	}
}

// A demand is spent once it is placed, so there is nothing to take back.
func (*perGroup) withdraw(_ proto.Time, g *group, _ *Outbox)  { g.demand.forget() }
func (*perGroup) leavePool(_ proto.Time, g *group, _ *Outbox) { g.demand.forget() }

// Nothing waits in a backlog, and no task is carried.
func (*perGroup) offers(*group, proto.Lane) bool                           { return false }
func (*perGroup) endEvent(proto.Time, *Outbox)                             {}
func (*perGroup) onBacklogGrant(proto.Time, *fleet.Worker, proto.Room)     {}
func (*perGroup) onNoRoom(proto.Time, *group, *task.Attempt)               {}
func (*perGroup) onRoom(proto.Time, *fleet.Worker, *proto.Report, *Outbox) {}

func (p *perGroup) welcome(now proto.Time, v *fleet.Worker, _ *Outbox) { p.recheck.probeAgain(now, v) }

// probe sends probes for the tasks that have become ready, and cancels the reservations once none is,
// unless they are to be left.
func (p *perGroup) probe(g *group, out *Outbox) {
	if r := &g.reserved; g.ready == 0 && r.counts != nil {
		cancel := &proto.Cancel{Group: g.ID}
		for _, v := range r.workers {
			if r.counts[v] > 0 && !v.Gone() && !p.leavesSpares(g) {
				out.Send(v.ID, cancel)
			}
		}
		r.workers, r.counts = nil, nil
	}
	probes, refusals := fleet.ProbesPerTask*g.cover.lacking(g.ready), 0
	if probes <= 0 {
		return
	}
	if g.Lane() == proto.ShortLane {
		probes, refusals = max(probes, p.policy.MinProbes), p.policy.Refusals
	}
	g.cover.complete(g.ready)
	p.scatter(g, probes, refusals, g.reaches, out)
}

// leavesSpares reports whether a group's reservations stay queued once it has no task for them. Hawk's
// stealing lives on them: a thief whose loot brings no task steals again, but one that finds nothing gives up.
func (p *perGroup) leavesSpares(g *group) bool { return p.policy.Steals && g.Lane() == proto.ShortLane }

// scatter sends probes to random slots that pass a filter, going round again if there are too few.
func (p *perGroup) scatter(g *group, probes, refusals int, filter func(*fleet.Worker, int) bool, out *Outbox) (found bool) {
	for before := -1; probes > 0 && probes != before; {
		before = probes
		for v, slot := range p.fleet.SamplerOf(g.Pool()).Draw(p.rng) {
			if g.Pool().Has(v, slot) && v.Usable() && g.Own().Allows(v) && filter(v, slot) {
				p.draws.add(v)
				probes--
			}
			if probes == 0 {
				break
			}
		}
	}
	drawn := p.draws.take()
	for _, d := range drawn {
		p.reserveAt(g, d.worker, d.probes, refusals, out)
	}
	return len(drawn) > 0
}

func (p *perGroup) reserveAt(g *group, v *fleet.Worker, count, refusals int, out *Outbox) {
	g.reserved.add(v, count)
	if p.policy.Stays(g.Lane()) {
		count = g.ready
	}
	out.Send(v.ID, &proto.Probe{Reservation: g.reservation(count), Refusals: refusals})
}

// onGroupGrant accounts for the reservations that a claim has used up.
func (p *perGroup) onGroupGrant(g *group, v *fleet.Worker, c proto.Claim, grant *proto.Grant) {
	grant.Reservation = g.reservation(g.ready)
	switch {
	case g.ready == 0 && g.reserved.counts[v] > 0:
		g.reserved.remove(v, math.MaxInt) // the grant itself says so
	case !g.Own().Allows(v): // all of its reservations there go, or wasted ones would multiply
		grant.Reservation.Want = proto.Want{}
		g.reserved.remove(v, math.MaxInt)
		g.cover.spend(1)
		p.jobs.touch(g.job)
	case !p.policy.Stays(g.Lane()):
		g.reserved.remove(v, c.Room.Slots)
		g.cover.spend(c.Room.Slots - len(grant.Tasks))
		p.jobs.touch(g.job)
	}
}

func (p *perGroup) onTurnedAway(v *fleet.Worker, m proto.Message, out *Outbox) {
	switch m := m.(type) {
	case *proto.Refusal:
		if g := p.jobs.groups[m.Group]; g != nil && g.ready > 0 {
			p.onRefusal(g, v, m, out)
		}
	case *proto.Moved:
		if g := p.jobs.groups[m.Group]; g != nil && g.ready > 0 {
			p.onStolen(g, v, m, out)
		} else {
			p.onSpareStolen(m, out)
		}
	}
}

// onRefusal tries a worker that had no long work by the newest map, and after that the reserve.
func (p *perGroup) onRefusal(g *group, v *fleet.Worker, m *proto.Refusal, out *Outbox) {
	r := &g.reserved
	if m.MapVersion > r.longMapVersion {
		r.longMap, r.longMapVersion = m.Map, m.MapVersion
	}
	withoutLong := func(v *fleet.Worker, _ int) bool {
		_, listed := slices.BinarySearch(r.longMap, v.ID)
		return !listed
	}
	found := false
	if m.Refusals > 1 {
		found = p.scatter(g, 1, m.Refusals-1, withoutLong, out)
	}
	if !found {
		found = p.scatter(g, 1, 0, func(v *fleet.Worker, slot int) bool { return slot >= v.General() }, out)
	}
	if found {
		r.remove(v, 1)
	} else {
		p.reserveAt(g, v, 0, 0, out)
	}
}

func (p *perGroup) onStolen(g *group, victim *fleet.Worker, m *proto.Moved, out *Outbox) {
	g.reserved.remove(victim, m.Count)
	to := p.fleet.Worker(m.Thief)
	if to == nil || !to.Usable() || !g.Pool().Admits(to) {
		to = victim
	}
	p.reserveAt(g, to, m.Count, 0, out)
}

// onSpareStolen hands on reservations that have no task left, and perhaps no job. The thief learns that by claiming.
func (p *perGroup) onSpareStolen(m *proto.Moved, out *Outbox) {
	to := p.fleet.Worker(m.Thief)
	if !p.policy.Steals || m.Group.IsBacklog() || to == nil || !to.Usable() {
		return
	}
	switch g := p.jobs.groups[m.Group]; {
	case g == nil:
		out.Send(to.ID, &proto.Probe{Reservation: proto.Reservation{Group: m.Group, Want: proto.WantOf(proto.ShortLane, m.Count)}})
	case p.leavesSpares(g) && g.Pool().Admits(to):
		out.Send(to.ID, &proto.Probe{Reservation: g.reservation(m.Count)})
	}
}
