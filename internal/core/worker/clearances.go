package worker

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// clearance is the answer that the new owner of a job waits for: that the attempts which the job
// had here under its former owners have stopped.
type clearance struct {
	owner *owner
	*proto.Supersede
}

// clearances has those that cannot be sent yet.
type clearances struct {
	waiting []clearance

	slots  *slots
	owners *owners
}

func (cs *clearances) add(o *owner, m *proto.Supersede) {
	cs.waiting = append(cs.waiting, clearance{o, m})
}

// send answers for the jobs of which nothing runs here any more.
func (cs *clearances) send(out *Outbox) {
	waiting := cs.waiting[:0]
	for _, c := range cs.waiting {
		if cs.slots.runsAnyOf(c.Former) {
			waiting = append(waiting, c)
		} else if cs.owners.findLinked(c.owner.id) == c.owner {
			out.Send(c.owner.id, &proto.Cleared{Job: c.Job})
		}
	}
	cs.waiting = slices.Delete(cs.waiting, len(waiting), len(cs.waiting))
}
