package core

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/probe"
)

// pooled is the state behind reservations that name the scheduler instead of one of its groups.
type pooled struct {
	holders  []*workerView // may hold a reservation
	cancelAt Time
	hungry   []hunger
	calm     int // carried tasks since one was handed back

	flag     Flag
	flagAt   Time
	flagged  Time   // when the flag last changed
	flagLead *group // whose rank it gives
}

// hunger is a claim that found too few tasks.
type hunger struct {
	worker *workerView
	room   Room
	at     Time
}

// firstRound probes for the tasks that have become ready.
func (s *Scheduler) firstRound(now Time, g *group, out *Outbox) {
	tasks := g.ready - g.covered
	if tasks <= 0 {
		return
	}
	s.round(now, g, tasks, !g.bounced && g.lane != LongLane, out)
	if g.nextRound == Never {
		g.rounds, g.lastReady, g.pause = 1, max(g.ready, tasks), s.roundTrip*3/2
	}
	g.nextRound = min(g.nextRound, now+g.pause)
}

// nextRound probes again for tasks that are still unbound, so that progress never needs gossip.
// Rounds follow each other quickly while they pay, and then leave the search to the flag.
func (s *Scheduler) nextRound(now Time, g *group, out *Outbox) {
	g.nextRound = Never
	switch {
	case g.ready == 0:
		return
	case s.leftToCentral(g), !s.policy.pooled: // the timer was for placements
		g.covered = 0
		return
	}
	tasks := g.ready
	if g.rounds > 1 && 4*g.ready > 3*g.lastReady {
		tasks = (tasks + backOff - 1) / backOff
		mean := s.classifier.rankedMean(g.job)
		g.pause = min(max(g.pause*backOff, mean/backOff), max(2*time.Second, 4*mean))
	}
	if g.rounds > 1 {
		s.raiseFlag(now)
	}
	s.round(now, g, tasks, false, out)
	g.rounds++
	g.lastReady, g.nextRound = g.ready, now+g.pause
}

// round samples slots for some tasks of a group and probes their workers, one message each.
func (s *Scheduler) round(now Time, g *group, tasks int, carry bool, out *Outbox) {
	lane, rank, perSlot := g.lane, g.rank, s.perSlot(g)
	s.sample(g, (tasks+perSlot-1)/perSlot, carry)

	first := len(out.Sends)
	for _, v := range s.drawn {
		p := &Probe{}
		if v.carry > 0 {
			general := min(v.carry, v.general())
			p.Tasks, _ = s.bind(now, v, Room{Slots: v.carry, General: general, Pilots: general}, false)
			s.calm += v.carry
		}
		out.send(v.id, p)
	}
	// Only now is it known what is left to reserve for.
	for i, v := range s.drawn {
		r := s.backlogFor(now, v)
		if spare := v.drawn - v.carry; spare > 0 {
			if r.Want.total() == 0 {
				r.Priority, r.Due = rank.Priority, rank.Due-now
			}
			r.Want[lane] = max(r.Want[lane], min(spare, probesPerTask*tasks))
		}
		out.Sends[first+i].Message.(*Probe).Reservation = r
		s.noteTold(now, v, r)
		v.drawn, v.carry = 0, 0
	}
	s.drawn = emptied(s.drawn)
	g.covered = g.ready
}

// sample draws two slots for each that is needed into s.drawn, passing over those known to be of
// no use. If tasks may be carried, it marks up to the needed number of slots that may be free.
// While carried tasks always start, it stops at those: the spare probes would buy nothing.
func (s *Scheduler) sample(g *group, needed int, carry bool) {
	probes, draws := probesPerTask*needed, drawsPerProbe*probesPerTask*needed
	toCarry := 0
	if carry {
		toCarry = needed
	}
	g.spared = !carry || s.calm < calmTasks
	if slots := g.pool.slots.Len(); slots <= smallPool && (!carry || g.nextRound != Never) {
		// Chance has failed once, and asking everyone costs little.
		probes, g.spared = max(probes, slots), true
	}
	for v, slot := range g.pool.slots.Draw(s.rng) {
		if draws--; draws < 0 || toCarry == 0 && (probes <= 0 || !g.spared) {
			break
		}
		// Occupancy is gossip, so the later rounds do without it.
		underLong := slot < v.occupancy.Long && (g.nextRound != Never || g.rounds < 4)
		switch {
		case underLong, slot >= v.slotsFor(g.lane), !v.usable():
			continue
		case toCarry > 0 && v.told.total() == 0 && slot >= v.occupancy.Long+v.own &&
			(g.lane == ShortLane || slot < v.general()):
			v.carry++
			toCarry--
		case probes <= toCarry, v.told[g.lane] > 0 && !g.rank.Before(v.toldRank):
			continue
		}
		if v.drawn++; v.drawn == 1 {
			s.drawn = append(s.drawn, v)
		}
		probes--
	}
	if !g.spared && toCarry == 0 {
		s.drawn = slices.DeleteFunc(s.drawn, func(v *workerView) bool {
			v.drawn = v.carry
			return v.carry == 0
		})
	}
}

// onBounce notes that a worker had no slot for a carried task, and so keeps a reservation, unless
// a message that crossed the hand-back has replaced that.
func (s *Scheduler) onBounce(now Time, t *taskState, g *group) {
	s.calm = 0
	if v := t.worker; t.telling == v.tellings {
		if v.told.total() == 0 {
			v.toldRank = g.rank
		}
		v.told[t.lane]++
		s.list(v)
	}
	if g.spared {
		// The spare probes may yet serve it, so it waits for the next round.
		g.bounced = true
		g.covered++
		if g.nextRound == Never {
			g.nextRound = now + s.roundTrip/2
		}
	}
}

// backlogFor is the waiting work that a worker could run; with a nil worker, all of it.
func (s *Scheduler) backlogFor(now Time, v *workerView) Reservation {
	r, _ := s.backlogAndLead(now, v)
	return r
}

func (s *Scheduler) backlogAndLead(now Time, v *workerView) (r Reservation, best *group) {
	for _, p := range s.fleet.pools {
		if p.waiting.total() == 0 || v != nil && !p.admits(v) {
			continue
		}
		for lane := ShortLane; lane <= LongLane; lane++ {
			g := p.lanes[lane].First()
			if g == nil || v != nil && v.slotsFor(lane) == 0 {
				continue
			}
			r.Want[lane] += p.waiting[lane]
			// Long work is served last, so its rank counts only when there is no other.
			if long := lane == LongLane; best == nil || best.lane == LongLane && !long ||
				(best.lane == LongLane) == long && g.Before(best) {
				best = g
			}
		}
	}
	if best != nil {
		r.Priority, r.Due = best.rank.Priority, best.rank.Due-now
	}
	return r, best
}

func (s *Scheduler) noteTold(now Time, v *workerView, r Reservation) {
	v.told, v.toldRank = r.Want, probe.Rank{Priority: r.Priority, Due: now + r.Due}
	v.tellings++
	if r.Want.total() > 0 {
		s.list(v)
	}
}

func (s *Scheduler) list(v *workerView) {
	if !v.listed {
		v.listed = true
		s.holders = append(s.holders, v)
	}
}

// offer carries waiting tasks to slots that a worker has just said are free.
func (s *Scheduler) offer(now Time, v *workerView, room Room, out *Outbox) {
	if room.Slots == 0 || !v.usable() {
		return
	}
	if tasks, _ := s.bind(now, v, room, false); len(tasks) > 0 {
		p := &Probe{Tasks: tasks, Reservation: s.backlogFor(now, v)}
		s.noteTold(now, v, p.Reservation)
		out.send(v.id, p)
	}
}

func (s *Scheduler) noteHungry(now Time, v *workerView, room Room) {
	s.forgetOldHunger(now)
	if room.Slots > 0 {
		s.hungry = append(s.hungry, hunger{v, room, now})
	}
}

func (s *Scheduler) forgetOldHunger(now Time) {
	for len(s.hungry) > 0 && now-s.hungry[0].at > s.roundTrip {
		s.hungry = s.hungry[1:]
	}
}

// offerToHungry sends tasks that came back to workers that were just told "none".
func (s *Scheduler) offerToHungry(now Time, out *Outbox) {
	s.forgetOldHunger(now)
	for len(s.hungry) > 0 && s.hasBacklog() {
		h := s.hungry[len(s.hungry)-1]
		s.hungry = s.hungry[:len(s.hungry)-1]
		s.offer(now, h.worker, h.room, out)
	}
}

func (s *Scheduler) hasBacklog() bool {
	return slices.ContainsFunc(s.fleet.pools, func(p *pool) bool { return p.waiting.total() > 0 })
}

// watchBacklog withdraws reservations once nothing waits. They linger for a moment, since carried
// tasks may come back. It also keeps a raised flag from giving the rank of a group that has left
// the lead, which would draw slots away from better work elsewhere.
func (s *Scheduler) watchBacklog(now Time) {
	_, lead := s.backlogAndLead(now, nil)
	if lead != nil {
		s.cancelAt = Never
	} else if len(s.holders) > 0 && s.cancelAt == Never {
		s.cancelAt = now + s.roundTrip
	}
	switch {
	case s.flagLead == nil && lead == nil:
		s.flagAt = Never
	case s.flagLead != nil && s.flagLead != lead:
		s.raiseFlag(now)
	}
}

func (s *Scheduler) cancelSpare(out *Outbox) {
	cancel := &Cancel{}
	for _, v := range s.holders {
		if v.told.total() > 0 && !v.gone {
			out.send(v.id, cancel)
			v.tellings++
		}
		v.told, v.listed = Want{}, false
	}
	s.holders, s.cancelAt = emptied(s.holders), Never
}

// raiseFlag has the flag brought up to date as soon as its rate allows. A lowered one goes up only
// if the backlog lasts: gossip is slow, and would send workers after tasks that are long gone.
func (s *Scheduler) raiseFlag(now Time) {
	if s.flagLead == nil {
		s.flagAt = min(s.flagAt, now+flagInterval)
		return
	}
	s.flagAt = min(s.flagAt, max(now, s.flagged+flagInterval))
}

// publishFlag asks about as many idle workers to answer as there are tasks. Probes have found few
// idle slots by now, so it reckons with a fiftieth of all, and asks more each time.
func (s *Scheduler) publishFlag(now Time, out *Outbox) {
	s.flagAt = Never
	backlog, lead := s.backlogAndLead(now, nil)
	if !s.policy.pooled {
		backlog, lead = Reservation{}, nil
	}
	s.flagLead = lead
	odds := 0.0
	if tasks := backlog.Want.total(); tasks > 0 {
		odds = min(1, max(2*s.flag.Odds, float64(probesPerTask*tasks*50)/float64(max(1, s.fleet.slots))))
	}
	s.flag, s.flagged = Flag{Version: s.flag.Version + 1, Backlog: backlog, Odds: odds}, now
	out.FlagChanged = true
}

// Flag is the backlog flag to gossip.
func (s *Scheduler) Flag() Flag { return s.flag }
