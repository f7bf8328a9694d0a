package core

import "slices"

// clearance is a Supersede that waits for attempts to stop.
type clearance struct {
	owner *owner
	*Supersede
}

// onSupersede stops the attempts that a job left here when it moved. A former owner that is still
// linked was only silent, so it is told, and what it grants of the job meanwhile does not start.
func (w *Worker) onSupersede(o *owner, m *Supersede, out *Outbox) {
	for _, former := range m.Former {
		old := w.owner(former.Owner)
		if old != nil {
			if old.superseded == nil {
				old.superseded = map[JobID]bool{}
			}
			old.superseded[former.Job] = true
			out.send(old.id, &Superseded{former.Job})
		} else {
			old = w.absentOwner(former.Owner)
		}
		if old != nil {
			w.writeOff(old, func(id AttemptID) bool { return id.Job == former.Job }, out)
		}
	}
	w.clearances = append(w.clearances, clearance{o, m})
}

// reportCleared answers for the moved jobs of which nothing runs here any more.
func (w *Worker) reportCleared(out *Outbox) {
	waiting := w.clearances[:0]
	for _, c := range w.clearances {
		left := func(a *Attempt) bool { return a.running && slices.Contains(c.Former, JobRef{a.Owner, a.ID.Job}) }
		if slices.ContainsFunc(w.attempts, left) {
			waiting = append(waiting, c)
		} else if w.owner(c.owner.id) == c.owner {
			out.send(c.owner.id, &Cleared{c.Job})
		}
	}
	w.clearances = slices.Delete(w.clearances, len(waiting), len(w.clearances))
}
