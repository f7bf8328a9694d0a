package central

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/plan"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// claimTime is how long an owner's lists may still name a task that was placed, since its worker's claim is on its way.
const claimTime = 250 * time.Millisecond

// reading is what the central keeps of a demand that is placed by what its tasks read. It outlives the demand's updates.
// Such a demand has no steps: each plan says only which tasks start now, and each slot that comes free brings a new one.
type reading struct {
	reads  *proto.Reads         // never changed in place
	tasks  map[int]waiter       // those in reads, by index
	placed map[int]proto.NodeID // and those of them that are on their way to a worker
	answer *flow.Answer
}

type waiter struct{ since, placedAt proto.Time }

// renewReading takes an owner's new list. The old one may be nil.
func renewReading(old *reading, now proto.Time, reads *proto.Reads) *reading {
	if old == nil {
		old = &reading{}
	}
	r := &reading{reads: reads, tasks: make(map[int]waiter, len(reads.Tasks)), placed: map[int]proto.NodeID{}, answer: old.answer}
	for _, t := range reads.Tasks {
		w, known := old.tasks[t.Index]
		if !known {
			w.since = now
		}
		if worker, placed := old.placed[t.Index]; placed && now-w.placedAt < claimTime {
			r.placed[t.Index] = worker
		}
		r.tasks[t.Index] = w
	}
	return r
}

func (r *reading) unplaced() int { return len(r.tasks) - len(r.placed) }

func (r *reading) waits(index int) bool {
	_, listed := r.tasks[index]
	_, placed := r.placed[index]
	return listed && !placed
}

func (r *reading) notePlaced(now proto.Time, index int, worker proto.NodeID) {
	r.tasks[index], r.placed[index] = waiter{r.tasks[index].since, now}, worker
}

// putBack is for a task whose placement was declined.
func (r *reading) putBack(index int) (waits bool) {
	_, placed := r.placed[index]
	delete(r.placed, index)
	return placed
}

// wellFormed guards the planner against a list that names what it lacks.
func wellFormed(reads *proto.Reads) bool {
	lacks := func(input int) bool { return input < 0 || input >= len(reads.Inputs) }
	return len(reads.Tasks) <= MaxFlowTasks && !slices.ContainsFunc(reads.Tasks, func(t proto.Reader) bool { return slices.ContainsFunc(t.Inputs, lacks) })
}

// flows reports whether the demand has tasks to be placed by what they read.
func (d *demand) flows() bool { return d.reading != nil && d.reading.unplaced() > 0 }

// takeReads has a new demand go on from the one that it replaces, which may be nil.
func (m *matcher) takeReads(now proto.Time, d, old *demand, reads *proto.Reads, out *proto.Mail) {
	if old != nil {
		d.reading = old.reading
	}
	d.reading = renewReading(d.reading, now, reads)
	if d.tasks = d.reading.unplaced(); len(d.reading.placed) > 0 {
		m.owners.tell(d.owner, &proto.Placed{Group: d.group}, out) // so that it asks again, if those go on waiting
	}
}

// start carries out a plan by flow, as far as that still holds.
func (m *matcher) start(now proto.Time, d *demand, starts []start, out *proto.Mail) {
	for _, s := range starts {
		h, place := s.host, &proto.Place{Owner: d.owner, Group: d.group, Tasks: 1, Mean: s.size, Kind: d.kind, Task: s.index + 1}
		switch {
		case d.tasks == 0:
			return
		case d.reading.waits(s.index) && d.fits(h, freeSlot) > 0:
			h.take(d.kind, freeSlot, 1)
		case d.reading.waits(s.index) && s.displaces && h.Usable() && h.outlook.displace(d.work.Priority):
			place.Bid = &proto.Bid{Priority: d.work.Priority, Tasks: 1, Long: true}
		default:
			m.planner.replanAt(now)
			continue
		}
		d.reading.notePlaced(now, s.index, h.ID)
		h.outlook.notePlaced(now, d.kind.Width(), s.fetch+d.timeOn(h, s.size), d.work.Priority)
		m.demands.setTasks(d, d.tasks-1)
		out.Send(h.ID, place)
		if d.tasks == 0 {
			m.owners.tell(d.owner, &proto.Placed{Group: d.group}, out)
		}
	}
}

// keepForFlow reports whether a free slot must wait for the next plan, since a demand that is placed by flow could use it,
// and ranks before another, which may be nil.
func (p *planner) keepForFlow(now proto.Time, h *host, other *demand) bool {
	if p.name != plan.Flow || !slices.ContainsFunc(p.advised, func(a *advice) bool {
		d := a.demand
		return d != nil && d.flows() && d.tasks > 0 && (other == nil || d.Before(other)) && d.fits(h, freeSlot) > 0
	}) {
		return false
	}
	p.kept = append(p.kept, h)
	p.replanAt(now)
	return true
}

// passOn gives the slots that were kept for a plan, and that it has left, to other demands.
func (m *matcher) passOn(now proto.Time, kept []*host, out *proto.Mail) {
	for _, h := range kept {
		m.give(now, h, false, out)
	}
}
