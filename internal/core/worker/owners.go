package worker

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// A worker keeps an owner's attempts for this long after its link has closed. An ordinary owner
	// has written them off by then; a journal waits for its next leader.
	ownerGrace   = proto.AdoptionTimeout + time.Second
	journalGrace = time.Hour
	// keepFrom is the run time from which an outcome is kept until its owner has it.
	keepFrom = time.Second
)

// owner is a scheduler as a worker knows it.
type owner struct {
	id          proto.NodeID
	overdue     bool   // it has let a claim expire
	flagVersion uint64 // of the last flag that was answered
	report      *proto.Report
	kept        []proto.Outcome      // to be sent again if the link closes
	superseded  map[proto.JobID]bool // its jobs that have moved to another
	awaited     proto.Time           // until when, while it has no link; else zero
}

// knownOwner repeats the id, so that a search follows no pointers.
type knownOwner struct {
	id    proto.NodeID
	owner *owner
}

// owner is a scheduler that is linked, or nil.
func (w *Worker) owner(id proto.NodeID) *owner {
	for _, known := range w.owners {
		if known.id == id {
			return known.owner
		}
	}
	return nil
}

func (w *Worker) absentOwner(id proto.NodeID) *owner {
	if i := slices.IndexFunc(w.absent, func(o *owner) bool { return o.id == id }); i >= 0 {
		return w.absent[i]
	}
	return nil
}

// Held lists the attempts, running, stopping or ended, that wait for a scheduler's next link. The hello
// carries it to [Scheduler.WorkerUp].
func (w *Worker) Held(id proto.NodeID) (held []proto.AttemptID) {
	o := w.absentOwner(id)
	for i := 0; o != nil && i < len(o.kept); i++ {
		held = append(held, o.kept[i].ID)
	}
	for _, a := range w.attempts {
		// A function that ignores its timeout may be among the kept outcomes too.
		if a.running && a.Owner == id && (a.owner != nil || !slices.Contains(held, a.ID)) {
			held = append(held, a.ID)
		}
	}
	return held
}

// Awaits reports whether a scheduler without a link still has attempts here.
func (w *Worker) Awaits(id proto.NodeID) bool { return w.absentOwner(id) != nil }

// Drained reports whether nothing runs, and the owners have every outcome that was kept for them.
func (w *Worker) Drained() bool {
	return w.running == 0 && len(w.absent) == 0 &&
		!slices.ContainsFunc(w.owners, func(known knownOwner) bool { return len(known.owner.kept) > 0 })
}

// SchedulerUp notes that a scheduler's link has opened, and sends what was kept for it.
// Any earlier link must have been reported closed.
func (w *Worker) SchedulerUp(id proto.NodeID, out *Outbox) {
	o := w.absentOwner(id)
	if o == nil {
		o = &owner{id: id}
	}
	w.absent = slices.DeleteFunc(w.absent, func(other *owner) bool { return other == o })
	*o = owner{id: id, kept: o.kept}
	w.owners = append(w.owners, knownOwner{id, o})
	for rest := o.kept; len(rest) > 0; {
		n := 0
		for size := 0; n < len(rest) && size < proto.MessageBytes; n++ {
			size += rest[n].Msgsize()
		}
		out.Send(id, &proto.Report{Outcomes: slices.Clone(rest[:n]), Occupancy: w.sharedOccupancy()})
		rest = rest[n:]
	}
}

// SchedulerAway notes that a scheduler's link has closed. Its attempts go on for a while, so that
// it can adopt them.
func (w *Worker) SchedulerAway(now proto.Time, id proto.NodeID, out *Outbox) {
	w.unlink(now, id)
	w.settle(now, out)
}

// SchedulerDown stops the attempts of a scheduler that will not return.
func (w *Worker) SchedulerDown(now proto.Time, id proto.NodeID, out *Outbox) {
	w.unlink(now, id)
	w.giveUp(func(o *owner) bool { return o.id == id }, out)
	w.settle(now, out)
}

// Abandon stops every attempt, as the worker ends. The links must have been reported closed.
func (w *Worker) Abandon(out *Outbox) { w.giveUp(func(*owner) bool { return true }, out) }

func (w *Worker) unlink(now proto.Time, id proto.NodeID) {
	o := w.owner(id)
	if o == nil {
		return
	}
	w.owners = slices.DeleteFunc(w.owners, func(other knownOwner) bool { return other.id == id })
	w.reporting = slices.DeleteFunc(w.reporting, func(other *owner) bool { return other == o })
	w.queue.Remove(func(r *reservation) bool { return r.owner == o })
	w.claims = slices.DeleteFunc(w.claims, func(c claim) bool {
		if c.owner == o {
			w.hold(&c, -c.holds)
		}
		return c.owner == o
	})
	w.dropAhead(o, func(proto.AttemptID) bool { return true })
	if id == w.central {
		w.central, w.announced = 0, vacancies{}
	}
	if o.report, o.awaited = nil, now+ownerGrace; id.Durable() {
		o.awaited = now + journalGrace
	}
	if len(o.kept) > 0 || slices.ContainsFunc(w.attempts, func(a *Attempt) bool { return a.owner == o }) {
		w.absent = append(w.absent, o)
	}
}

func (w *Worker) giveUp(on func(*owner) bool, out *Outbox) {
	w.absent = slices.DeleteFunc(w.absent, func(o *owner) bool {
		if on(o) {
			w.writeOff(o, func(proto.AttemptID) bool { return true }, out)
		}
		return on(o)
	})
}

// onSettled forgets the outcomes that the owner has, and stops the attempts that it does not want.
func (w *Worker) onSettled(o *owner, attempts []proto.AttemptID, out *Outbox) {
	if len(attempts) == 0 {
		return
	}
	// Most often they are the oldest that are kept, in order.
	n := 0
	for n < len(attempts) && n < len(o.kept) && o.kept[n].ID == attempts[n] {
		n++
	}
	if o.kept = slices.Delete(o.kept, 0, n); n == len(attempts) {
		return
	}
	settled := map[proto.AttemptID]bool{}
	for _, id := range attempts[n:] {
		settled[id] = true
	}
	o.kept = slices.DeleteFunc(o.kept, func(kept proto.Outcome) bool { return settled[kept.ID] })
	w.writeOff(o, func(id proto.AttemptID) bool { return settled[id] }, out)
}
