package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
	"github.com/harrier-sched/harrier/probe"
)

// This file keeps the workers' reservations, and the flag, in step with what waits.

// hunger is a claim that found too few tasks.
type hunger struct {
	worker *workerView
	room   proto.Room
	at     proto.Time
}

// reservationFor is the part of a backlog that a worker could run, or with a nil worker all of it,
// and the group whose rank it has.
func (s *Scheduler) reservationFor(now proto.Time, b *backlog, v *workerView) (r proto.Reservation, lead *group) {
	r.Group, r.Kind = b.id, b.describe()
	if !b.waits() || v != nil && !b.allows(v) || s.allowance(b) == 0 {
		return r, nil
	}
	add := func(g *group, tasks int) {
		r.Want[g.lane] += tasks
		// Long work is served last, so its rank counts only when there is no other.
		if long := g.lane == proto.LongLane; lead == nil || lead.lane == proto.LongLane && !long || (lead.lane == proto.LongLane) == long && g.Before(lead) {
			lead = g
		}
	}
	for _, q := range b.queues {
		if v != nil && !q.pool.admits(v) {
			continue
		}
		for lane := proto.ShortLane; lane <= proto.LongLane; lane++ {
			if g := q.lanes[lane].First(); g != nil && (v == nil || v.slotsFor(lane) >= b.kind.Width()) {
				add(g, q.waiting[lane])
			}
		}
	}
	for lane := proto.ShortLane; lane <= proto.LongLane && b.assortment != nil; lane++ {
		if g := s.firstListed(b, lane, v, nil); g != nil {
			add(g, b.waiting[lane])
		}
	}
	if lead != nil {
		r.Priority, r.Due = lead.rank.Priority, lead.rank.Due-now
	}
	return r, lead
}

// invite leaves a reservation with a worker, if the backlog has tasks that it could run.
func (s *Scheduler) invite(now proto.Time, b *backlog, v *workerView, out *Outbox) (invited bool) {
	r, lead := s.reservationFor(now, b, v)
	if lead == nil {
		return false
	}
	s.noteTold(now, b, v, r)
	out.Send(v.id, &proto.Probe{Reservation: r})
	return true
}

func (s *Scheduler) noteTold(now proto.Time, b *backlog, v *workerView, r proto.Reservation) {
	told := b.at(v)
	told.want, told.rank = r.Want, probe.Rank{Priority: r.Priority, Due: now + r.Due}
	if told.count++; b.assortment != nil {
		told.refused, told.version = false, b.version
	}
	if r.Want.Total() > 0 {
		s.list(b, v)
	}
}

func (s *Scheduler) list(b *backlog, v *workerView) {
	if told := b.at(v); !told.listed {
		told.listed = true
		b.holders = append(b.holders, v)
		s.watch(b)
	}
}

// offer carries waiting tasks to slots that a worker has just said are free. Sized tasks wait for
// claims, since only the worker knows what resources are left; an assorted backlog invites one.
func (s *Scheduler) offer(now proto.Time, v *workerView, room proto.Room, out *Outbox) {
	for i := 0; i < len(s.open) && room.Slots > 0 && v.usable(); i++ {
		b := s.open[i]
		if !b.waits() || b.kind.Sized() {
			continue
		}
		var tasks []proto.Assignment
		tasks, room = s.bind(now, b, v, room, proto.Offer{Room: room}, false)
		invited := b.assortment != nil && room.Slots > 0 && b.at(v).want.Total() == 0
		if len(tasks) == 0 && !invited {
			continue
		}
		if r, lead := s.reservationFor(now, b, v); len(tasks) > 0 || lead != nil {
			s.noteTold(now, b, v, r)
			out.Send(v.id, &proto.Probe{Tasks: tasks, Reservation: r})
		}
	}
}

func (s *Scheduler) noteHungry(now proto.Time, v *workerView, room proto.Room) {
	s.forgetOldHunger(now)
	if room.Slots > 0 {
		s.hungry = append(s.hungry, hunger{v, room, now})
	}
}

func (s *Scheduler) forgetOldHunger(now proto.Time) {
	for len(s.hungry) > 0 && now-s.hungry[0].at > s.roundTrip {
		s.hungry = s.hungry[1:]
	}
}

// offerToHungry sends tasks that came back to workers that were just told "none".
func (s *Scheduler) offerToHungry(now proto.Time, out *Outbox) {
	s.forgetOldHunger(now)
	for len(s.hungry) > 0 && slices.ContainsFunc(s.open, (*backlog).waits) {
		h := s.hungry[len(s.hungry)-1]
		s.hungry = s.hungry[:len(s.hungry)-1]
		s.offer(now, h.worker, h.room, out)
	}
}

// watchBacklogs withdraws reservations once nothing waits. They linger for a moment, since carried
// tasks may come back. It also keeps a raised flag from giving the rank of a group that has left
// the lead, which would draw slots away from better work elsewhere.
func (s *Scheduler) watchBacklogs(now proto.Time) {
	s.cancelAt = proto.Never
	quiet := true
	s.open = slices.DeleteFunc(s.open, func(b *backlog) bool {
		wants := b.waits() && (b.tenant.Cap == 0 || s.allowance(b) > 0)
		if wants {
			b.cancelAt = proto.Never
		} else if len(b.holders) > 0 && b.cancelAt == proto.Never {
			b.cancelAt = now + s.roundTrip
		}
		s.cancelAt = min(s.cancelAt, b.cancelAt)
		if b.flagLead != nil {
			if _, lead := s.reservationFor(now, b, nil); lead != b.flagLead {
				s.raiseFlag(now)
			}
		}
		quiet = quiet && !wants && b.flagLead == nil
		b.open = b.waits() || len(b.holders) > 0 || b.flagLead != nil
		return !b.open
	})
	if quiet {
		s.flagAt = proto.Never
	}
}

// cancelSpare withdraws the reservations that are due by a time.
func (s *Scheduler) cancelSpare(by proto.Time, out *Outbox) {
	s.cancelAt = proto.Never
	for _, b := range s.open {
		if b.cancelAt > by {
			s.cancelAt = min(s.cancelAt, b.cancelAt)
			continue
		}
		cancel := &proto.Cancel{Group: b.id}
		for _, v := range b.holders {
			told := b.at(v)
			if told.want.Total() > 0 && !v.gone {
				out.Send(v.id, cancel)
				told.count++
			}
			if told.want, told.listed = (proto.Want{}), false; v.gone {
				delete(b.told, v)
			}
		}
		b.holders, b.cancelAt = reuse.Emptied(b.holders), proto.Never
	}
}

// raiseFlag has the flag brought up to date as soon as its rate allows. A lowered one goes up only
// if the backlog lasts: gossip is slow, and would send workers after tasks that are long gone.
func (s *Scheduler) raiseFlag(now proto.Time) {
	if len(s.flag.Backlogs) == 0 {
		s.flagAt = min(s.flagAt, now+flagInterval)
		return
	}
	s.flagAt = min(s.flagAt, max(now, s.flagged+flagInterval))
}

// publishFlag asks about as many idle workers to answer as there are tasks. Probes have found few
// idle slots by now, so it reckons with a fiftieth of all, and asks more each time. It lists the
// best-ranked backlogs that fit a gossiped value; rounds of probes serve the others.
func (s *Scheduler) publishFlag(now proto.Time, out *Outbox) {
	s.flagAt = proto.Never
	var waiting []*backlog
	for _, b := range s.open {
		if _, b.flagLead = s.reservationFor(now, b, nil); b.flagLead != nil {
			waiting = append(waiting, b)
		}
	}
	slices.SortFunc(waiting, func(a, b *backlog) int { return a.flagLead.compare(b.flagLead) })
	flag, tasks := proto.Flag{Version: s.flag.Version + 1}, 0
	var encoded []byte
	for _, b := range waiting {
		r, _ := s.reservationFor(now, b, nil)
		if encoded, _ = r.MarshalMsg(encoded); len(encoded) > proto.GossipBytes || !s.policy.Pooled {
			b.flagLead = nil
			continue
		}
		flag.Backlogs, tasks = append(flag.Backlogs, r), tasks+r.Want.Total()
		only, longer := b.audiences(), encoded
		for i := range only {
			longer, _ = only[i].MarshalMsg(longer)
		}
		if len(longer) <= proto.GossipBytes {
			flag.Only, encoded = append(flag.Only, only...), longer
		}
	}
	if tasks > 0 {
		flag.Odds = min(1, max(2*s.flag.Odds, float64(probesPerTask*tasks*50)/float64(max(1, s.fleet.slots))))
	}
	s.flag, s.flagged, out.FlagChanged = flag, now, true
}

// audiences is nil if some of the tasks require nothing.
func (b *backlog) audiences() (all []proto.Audience) {
	for _, q := range b.queues {
		if len(q.pool.need.Require) == 0 {
			return nil
		}
		all = append(all, proto.Audience{Group: b.id, Require: q.pool.need.Require})
	}
	return all
}

// Flag is the backlog flag to gossip.
func (s *Scheduler) Flag() proto.Flag { return s.flag }
