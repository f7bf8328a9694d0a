package worker

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Held lists the attempts, running, stopping or ended, that wait for a scheduler's next link.
// The scheduler adopts them when that link opens.
func (w *Worker) Held(id proto.NodeID) (held []proto.AttemptID) {
	if o := w.owners.findAbsent(id); o != nil {
		for i := range o.kept {
			held = append(held, o.kept[i].ID)
		}
	}
	for _, a := range w.slots.attempts {
		// A function that ignores its timeout may be among the kept outcomes too.
		if a.inSlot() && a.state != holding && a.Owner == id && (a.OutcomeDue() || !slices.Contains(held, a.ID)) {
			held = append(held, a.ID)
		}
	}
	return held
}

// Awaits reports whether a scheduler without a link still has attempts here.
func (w *Worker) Awaits(id proto.NodeID) bool { return w.owners.findAbsent(id) != nil }

// SchedulerUp notes that a scheduler's link has opened, and sends what was kept for it.
// Any earlier link must have been reported closed.
func (w *Worker) SchedulerUp(id proto.NodeID, out *Outbox) {
	w.owners.link(id, out)
	w.slots.retell(id)
	w.leases.retell(id, out)
	if len(w.owners.reporting) > 0 {
		w.owners.sendReports(w.queue.unwithheld().Room, out)
	}
}

// Welcomed ends the wait for a linked owner's heir. A link alone does not, since that heir may be stopping in its turn.
func (w *Worker) Welcomed(id proto.NodeID) { w.owners.findLinked(id).setHandedOver(false) }

// SchedulerAway notes that a scheduler's link has closed. Its attempts go on for a while, so that
// it can adopt them.
func (w *Worker) SchedulerAway(now proto.Time, id proto.NodeID, out *Outbox) {
	w.unlink(now, id, out)
	w.endEvent(now, out)
}

// AwaitHeir sends a linked owner all that is due to it, and then counts as SchedulerAway.
// The owner's attempts go on until another daemon links in its name.
func (w *Worker) AwaitHeir(now proto.Time, id proto.NodeID, out *Outbox) {
	o := w.owners.findLinked(id)
	o.setHandedOver(true)
	w.leases.dropAll(func(l *lease) bool { return l.owner == o && l.terms.Open }, out) // an heir does not take those over
	w.batches.handBack(func(b batch) bool { return b.owner == o })
	w.owners.sendReports(w.queue.unwithheld().Room, out)
	w.SchedulerAway(now, id, out)
}

// SchedulerDown stops the attempts of a scheduler whose daemon has gone, unless it has an heir.
func (w *Worker) SchedulerDown(now proto.Time, id proto.NodeID, out *Outbox) {
	w.unlink(now, id, out)
	w.giveUp(func(o *owner) bool { return o.id == id && !o.handedOver }, out)
	w.endEvent(now, out)
}

// Abandon stops every attempt, as the worker ends. The links must have been reported closed.
func (w *Worker) Abandon(out *Outbox) { w.giveUp(func(*owner) bool { return true }, out) }

// unlink drops all that a scheduler has here, except its attempts, their outcomes and the leases that have been granted.
func (w *Worker) unlink(now proto.Time, id proto.NodeID, out *Outbox) {
	o := w.owners.findLinked(id)
	if o == nil {
		return
	}
	w.queue.remove(func(r *reservation) bool { return r.owner == o })
	w.claims.drop(o)
	w.batches.writeOff(o, anyAttempt)
	if id == w.central.id {
		w.central.change(0, false)
	}
	w.leases.dropAll(func(l *lease) bool { return l.owner == o && !l.granted }, out)
	leases := w.leases.awaitLink(o)
	w.owners.unlink(now, o, leases || w.slots.owes(o))
}

// giveUp stops waiting for the absent owners that match.
func (w *Worker) giveUp(match func(*owner) bool, out *Outbox) {
	for _, o := range w.owners.absent {
		if match(o) {
			w.slots.writeOff(o, anyAttempt, out)
			w.leases.dropAll(func(l *lease) bool { return l.owner == o }, out)
		}
	}
	w.owners.forget(match)
}

func anyAttempt(proto.AttemptID) bool { return true }
