package worker

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// clearance is a Supersede that waits for attempts to stop.
type clearance struct {
	owner *owner
	*proto.Supersede
}

// onSupersede stops the attempts that a job left here when it moved. A former owner that is still
// linked was only silent, so it is told, and what it grants of the job meanwhile does not start.
func (w *Worker) onSupersede(o *owner, m *proto.Supersede, out *Outbox) {
	for _, former := range m.Former {
		old := w.owner(former.Owner)
		if old != nil {
			if old.superseded == nil {
				old.superseded = map[proto.JobID]bool{}
			}
			old.superseded[former.Job] = true
			out.Send(old.id, &proto.Superseded{Job: former.Job})
		} else {
			old = w.absentOwner(former.Owner)
		}
		if old != nil {
			w.writeOff(old, func(id proto.AttemptID) bool { return id.Job == former.Job }, out)
		}
	}
	w.clearances = append(w.clearances, clearance{o, m})
}

// reportCleared answers for the moved jobs of which nothing runs here any more.
func (w *Worker) reportCleared(out *Outbox) {
	waiting := w.clearances[:0]
	for _, c := range w.clearances {
		left := func(a *Attempt) bool {
			return a.running && slices.Contains(c.Former, proto.JobRef{Owner: a.Owner, Job: a.ID.Job})
		}
		if slices.ContainsFunc(w.attempts, left) {
			waiting = append(waiting, c)
		} else if w.owner(c.owner.id) == c.owner {
			out.Send(c.owner.id, &proto.Cleared{Job: c.Job})
		}
	}
	w.clearances = slices.Delete(w.clearances, len(waiting), len(w.clearances))
}
