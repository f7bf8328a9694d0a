package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// This file is the probing of the policies whose reservations are for one group.

// reserveFor probes for the tasks that have become ready, and cancels what is spare.
func (s *Scheduler) reserveFor(g *group, out *Outbox) {
	if g.ready == 0 && g.held != nil {
		cancel := &proto.Cancel{Group: g.id}
		for _, v := range g.holders {
			if g.held[v] > 0 && !v.gone {
				out.Send(v.id, cancel)
			}
		}
		g.holders, g.held = nil, nil
	}
	if g.ready <= g.covered {
		return
	}
	probes, refusals := probesPerTask*(g.ready-g.covered), 0
	if g.lane == proto.ShortLane {
		probes, refusals = max(probes, s.policy.MinProbes), s.policy.Refusals
	}
	g.covered = g.ready
	s.scatter(g, probes, refusals, func(v *workerView, place int) bool { return place < g.pool.placesIn(v, v.slotsFor(g.lane)) }, out)
}

// scatter sends probes to random slots that pass a filter, going round again if there are too
// few. It reports whether there was any.
func (s *Scheduler) scatter(g *group, probes, refusals int, filter func(*workerView, int) bool, out *Outbox) bool {
	for before := -1; probes > 0 && probes != before; {
		before = probes
		for v, slot := range s.fleet.samplerOf(g.pool).Draw(s.rng) {
			if !g.pool.has(v, slot) || !v.usable() || !g.backlog.allows(v) || !filter(v, slot) {
				continue
			}
			if v.drawn++; v.drawn == 1 {
				s.drawn = append(s.drawn, v)
			}
			if probes--; probes == 0 {
				break
			}
		}
	}
	for _, v := range s.drawn {
		s.reserveAt(g, v, v.drawn, refusals, out)
		v.drawn = 0
	}
	found := len(s.drawn) > 0
	s.drawn = reuse.Emptied(s.drawn)
	return found
}

func (s *Scheduler) reserveAt(g *group, v *workerView, count, refusals int, out *Outbox) {
	if g.held == nil {
		g.held = make(map[*workerView]int, len(s.drawn))
	}
	held, known := g.held[v]
	if !known {
		g.holders = append(g.holders, v)
	}
	g.held[v] = held + count
	if s.policy.Stays(g.lane) {
		count = g.ready
	}
	out.Send(v.id, &proto.Probe{Reservation: g.reservation(count), Refusals: refusals})
}

func (g *group) reservation(tasks int) proto.Reservation {
	return proto.Reservation{Group: g.id, Want: proto.WantOf(g.lane, tasks), Mean: g.job.estimate.Mean(), Kind: g.backlog.describe()}
}

// spend accounts for the reservations that a claim has used up.
func (s *Scheduler) spend(g *group, v *workerView, c proto.Claim, grant *proto.Grant) {
	grant.Reservation = g.reservation(g.ready)
	switch {
	case g.ready == 0 && g.held[v] > 0:
		g.held[v] = 0 // the grant itself says so
	case !g.backlog.allows(v): // all of its reservations there go, or wasted ones would multiply
		grant.Reservation.Want = proto.Want{}
		g.unhold(v, job.MaxTasks)
		g.covered = max(0, g.covered-1)
		s.touch(g.job)
	case s.policy.Stays(g.lane):
	default:
		g.unhold(v, c.Room.Slots)
		g.covered = max(0, g.covered-(c.Room.Slots-len(grant.Tasks)))
		s.touch(g.job)
	}
}

func (g *group) unhold(v *workerView, count int) {
	if held := g.held[v]; held > 0 {
		g.held[v] = max(0, held-count)
	}
}

// onRefusal tries a worker that had no long work by the newest map, and after that the reserve.
func (s *Scheduler) onRefusal(v *workerView, r *proto.Refusal, out *Outbox) {
	g := s.groups[r.Group]
	if g == nil || g.ready == 0 {
		return
	}
	if r.MapVersion > g.longMapVersion {
		g.longMap, g.longMapVersion = r.Map, r.MapVersion
	}
	withoutLong := func(v *workerView, _ int) bool {
		_, listed := slices.BinarySearch(g.longMap, v.id)
		return !listed
	}
	reserved := func(v *workerView, slot int) bool { return slot >= v.general() }
	if r.Refusals > 1 && s.scatter(g, 1, r.Refusals-1, withoutLong, out) || s.scatter(g, 1, 0, reserved, out) {
		g.unhold(v, 1)
		return
	}
	s.reserveAt(g, v, 0, 0, out)
}

func (s *Scheduler) onMoved(victim *workerView, m *proto.Moved, out *Outbox) {
	g := s.groups[m.Group]
	if g == nil || g.ready == 0 {
		return
	}
	g.unhold(victim, m.Count)
	to := s.fleet.byID[m.Thief]
	if to == nil || !to.usable() || !g.pool.admits(to) {
		to = victim
	}
	s.reserveAt(g, to, m.Count, 0, out)
}
