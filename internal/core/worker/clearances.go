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

// maxMovedJobs bounds what a worker remembers of owners that are most likely dead.
const maxMovedJobs = 1 << 16

// movedJobs is the latest jobs that have left their owners, under the ids that they had there.
type movedJobs struct {
	inOrder []proto.JobRef
	known   map[proto.JobRef]bool
}

func (m *movedJobs) add(ref proto.JobRef) {
	if m.known[ref] {
		return
	}
	if m.known == nil {
		m.known = map[proto.JobRef]bool{}
	}
	if len(m.inOrder) == maxMovedJobs {
		delete(m.known, m.inOrder[0])
		m.inOrder = m.inOrder[1:]
	}
	m.known[ref], m.inOrder = true, append(m.inOrder, ref)
}
