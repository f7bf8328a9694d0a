package worker

import (
	"math/rand/v2"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// perGroup is the protocol of the three papers: Sparrow, Hawk and Eagle. A reservation is for one group of
// one job. The central places each long task at once, by the load that the workers report.
type perGroup struct {
	policy  proto.Policy
	seeking bool // in this event, a task has ended or a claim has brought nothing

	capacity *capacity
	queue    *queue
	owners   *owners
	central  *central
	longWork *longWork
	stealing *stealing
}

// refusal turns a probe away if it would wait behind long work, and says which other workers have such work.
func (g *perGroup) refusal(now proto.Time, p *proto.Probe) *proto.Refusal {
	if p.Refusals <= 0 || g.capacity.share.Reserved != 0 || g.longWork.load(now).Tasks < g.capacity.total {
		return nil
	}
	return &proto.Refusal{Group: p.Reservation.Group, Refusals: p.Refusals, Map: g.central.longMap, MapVersion: g.central.longMapVersion}
}

// admit takes all the tasks, unless they could never be claimed.
func (g *perGroup) admit(p *proto.Place) int {
	if g.capacity.draining || g.owners.findLinked(p.Owner) == nil {
		return 0
	}
	return p.Tasks
}

// next serves the oldest reservation that fits, unless the policy reorders.
func (g *perGroup) next(s space) choice {
	var r *reservation
	if g.policy.LeastRemaining {
		r = g.leastRemaining(&s)
	} else {
		r = g.queue.entries.First(func(r *reservation) bool { return s.fit(r, r.long()) > 0 })
	}
	return choice{reservation: r, long: r != nil && r.long()}
}

// leastRemaining picks the reservation whose job has the least work left.
func (g *perGroup) leastRemaining(s *space) *reservation {
	all, described := g.queue.all(), g.queue.describe()
	for i := range all {
		if s.fit(&all[i], all[i].long()) == 0 {
			described[i].Tasks = 0
		}
	}
	pick := hybrid.LeastRemaining(described)
	if pick < 0 {
		return nil
	}
	if !all[pick].long() {
		g.queue.overtake(pick)
	}
	return &all[pick]
}

func (*perGroup) renews(proto.GroupID) bool { return true }

func (g *perGroup) seekWork() { g.seeking = true }

func (*perGroup) answerFlag(*PostedFlag) {}

// endEvent tells the central if long work has left, and steals if the worker has run out of work.
func (g *perGroup) endEvent(now proto.Time, out *Outbox) {
	if g.policy.Classes && g.central.id != 0 && g.central.loadFell && !g.capacity.draining {
		g.central.tellLoad(g.longWork.load(now), out)
	}
	if g.policy.Steals && g.seeking && len(g.queue.all()) == 0 && g.capacity.idle() {
		g.stealing.begin(out)
	}
	g.seeking = false
}

// stealTries is the most workers that one Steal visits.
const stealTries = 10

// stealing moves short reservations that are stuck behind long work to idle workers. A Steal travels outside
// of the schedulers' links, so one may arrive after the policy has changed, and is answered under any.
type stealing struct {
	id        proto.NodeID
	board     *Board
	rng       *rand.Rand
	queue     *queue
	occupancy *occupancy
}

func (s *stealing) begin(out *Outbox) { s.passOn(s.id, stealTries, out) }

// passOn sends a Steal to a random worker that may have long work.
func (s *stealing) passOn(thief proto.NodeID, tries int, out *Outbox) {
	general := s.board.General
	for tries > 0 && len(general) > 0 {
		tries--
		victim := general[s.rng.IntN(len(general))]
		if victim != s.id && victim != thief {
			out.Send(victim, &proto.Steal{Thief: thief, Tries: tries})
			return
		}
	}
}

// onSteal gives up the reservations that are stuck here, by way of their owners.
func (s *stealing) onSteal(steal *proto.Steal, out *Outbox) {
	from, to := hybrid.Stealable(s.queue.describe(), s.occupancy.longSlots() > 0)
	if from == to {
		s.passOn(steal.Thief, min(steal.Tries, stealTries), out)
		return
	}
	for _, r := range s.queue.all()[from:to] {
		out.Send(r.owner.id, &proto.Moved{Group: r.group, Count: r.want.Total(), Thief: steal.Thief})
	}
	index := -1
	s.queue.remove(func(*reservation) bool {
		index++
		return from <= index && index < to
	})
}
