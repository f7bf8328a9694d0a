package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// pooled is the state behind reservations that name a backlog instead of one of its groups.
type pooled struct {
	cancelAt proto.Time // the earliest of the backlogs'
	hungry   []hunger
	calm     int // carried tasks since one was handed back

	flag    proto.Flag
	flagAt  proto.Time
	flagged proto.Time // when the flag last changed
}

// firstRound probes for the tasks that have become ready.
func (s *Scheduler) firstRound(now proto.Time, g *group, out *Outbox) {
	tasks := g.ready - g.covered
	if tasks <= 0 {
		return
	}
	if g.listing != nil {
		g.listing.backlog.version++
	}
	// A suspect waits for a claim, so that it is not blamed for a worker that was dead already.
	s.round(now, g, tasks, !g.bounced && g.lane != proto.LongLane && g.need.Seclusion == 0, out)
	if g.nextRound == proto.Never {
		g.rounds, g.lastReady, g.pause = 1, max(g.ready, tasks), s.roundTrip*3/2
	}
	g.nextRound = min(g.nextRound, now+g.pause)
}

// nextRound probes again for tasks that are still unbound, so that progress never needs gossip.
// Rounds follow each other quickly while they pay, and then leave the search to the flag.
func (s *Scheduler) nextRound(now proto.Time, g *group, out *Outbox) {
	g.nextRound = proto.Never
	switch {
	case g.ready == 0:
		return
	case s.leftToCentral(g), !s.policy.Pooled: // the timer was for placements
		g.covered = 0
		return
	}
	tasks := g.ready
	if g.rounds > 1 && 4*g.ready > 3*g.lastReady {
		tasks = (tasks + backOff - 1) / backOff
		mean := s.classifier.rankedMean(g.job)
		g.pause = min(max(g.pause*backOff, mean/backOff, s.passInterval()), max(2*time.Second, 4*mean, backOff*s.passInterval()))
	}
	if g.rounds > 1 {
		s.raiseFlag(now)
	}
	s.round(now, g, tasks, false, out)
	g.rounds++
	g.lastReady, g.nextRound = g.ready, now+g.pause
}

// round samples places for some tasks of a group and probes their workers, one message each.
func (s *Scheduler) round(now proto.Time, g *group, tasks int, carry bool, out *Outbox) {
	b, lane, rank, perSlot := g.offeredIn(), g.lane, g.rank, s.perSlot(g)
	if tasks = min(tasks, s.allowanceOf(g), g.job.headroom()); tasks > 0 {
		s.measureScarcity(now, g.pool)
		s.sample(g, (tasks+perSlot-1)/perSlot, carry)
	}

	first := len(out.Sends)
	for _, v := range s.drawn {
		p := &proto.Probe{}
		if v.carry > 0 {
			general := min(v.carry, g.pool.placesIn(v, v.general()))
			room := proto.Room{Slots: v.carry, General: general, Pilots: general}
			p.Tasks, _ = s.bind(now, b, v, room, proto.Offer{Room: room.Times(g.backlog.kind.Width()), Free: v.info.Resources}, false)
			s.calm += v.carry
		}
		out.Send(v.id, p)
	}
	// Only now is it known what is left to reserve for.
	for i, v := range s.drawn {
		r, _ := s.reservationFor(now, b, v)
		if spare := v.drawn - v.carry; spare > 0 {
			if r.Want.Total() == 0 {
				r.Priority, r.Due = rank.Priority, rank.Due-now
			}
			r.Want[lane] = max(r.Want[lane], min(spare, probesPerTask*tasks))
		}
		r.Narrow = s.fleet.narrow(g.pool)
		out.Sends[first+i].Message.(*proto.Probe).Reservation = r
		s.noteTold(now, b, v, r)
		v.drawn, v.carry = 0, 0
	}
	s.drawn = reuse.Emptied(s.drawn)
	g.covered = g.ready
}

// sample draws two places for each that is needed into s.drawn, passing over those known to be of
// no use. If tasks may be carried, it marks up to the needed number of places that may be free.
// While carried tasks always start, it stops at those: the spare probes would buy nothing.
func (s *Scheduler) sample(g *group, needed int, carry bool) {
	p, b := g.pool, g.offeredIn()
	probes, draws := probesPerTask*needed, drawsPerProbe*probesPerTask*needed
	toCarry := 0
	if carry {
		toCarry = needed
	}
	g.spared = !carry || s.calm < calmTasks
	// Once chance has failed, asking all of a small pool costs little.
	everyone := p.places <= smallPool && (!carry || g.nextRound != proto.Never)
	if everyone {
		probes, g.spared = max(probes, p.places+toCarry), true
	}
	// Work that has a choice first leaves alone the workers that other work is short of.
	steer := carry && !everyone && !s.fleet.narrow(p)
	// Occupancy is gossip, so the later rounds do without it. So does a small pool for the tasks
	// that are never offered to room that a worker reports.
	early := (g.nextRound != proto.Never || g.rounds < 4) && (!everyone || g.lane != proto.LongLane && p.size == nil)
	slowest := 0.0
	if carry && !everyone && s.central.weighs() {
		slowest = s.slowestFor(g, needed)
	}
	for v, place := range s.fleet.samplerOf(p).Draw(s.rng) {
		if !p.has(v, place) || slowest > 0 && toCarry > 0 && v.speed() < slowest {
			continue
		}
		if draws--; draws < 0 || toCarry == 0 && (probes <= 0 || !g.spared) {
			break
		}
		long := p.underLong(v)
		if early && place < long || place >= p.placesIn(v, v.slotsFor(g.lane)) || !v.usable() || steer && v.spared(s.rng) || !g.backlog.allows(v) {
			continue
		}
		switch told := b.at(v); {
		case toCarry > 0 && told.want.Total() == 0 && place >= long+v.own && (g.lane == proto.ShortLane || place < p.placesIn(v, v.general())):
			v.carry++
			toCarry--
		case probes <= toCarry, b.knows(told, g):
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

// onBounce notes that a worker had no room for a carried task, and so keeps a reservation, unless
// a message that crossed the hand-back has replaced that.
func (s *Scheduler) onBounce(now proto.Time, t *taskState, g *group) {
	s.calm = 0
	b := g.offeredIn()
	if told := b.at(t.worker); t.telling == b.stamp(told.count) {
		if told.want.Total() == 0 {
			told.rank = g.rank
		}
		told.want[t.lane]++
		s.list(b, t.worker)
	}
	if g.spared {
		// The spare probes may yet serve it, so it waits for the next round.
		g.bounced = true
		g.covered++
		if g.nextRound == proto.Never {
			g.nextRound = now + s.roundTrip/2
		}
	}
}
