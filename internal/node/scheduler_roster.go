package node

import (
	"fmt"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// keptChanges is how far behind a watcher may be, and still be told of each change.
const keptChanges = 4096

// roster is the workers that have been linked and not given up, for clients that watch them.
// A link that merely drops changes nothing.
type roster struct {
	present map[proto.NodeID]job.Worker
	changes []job.WorkerChange // the latest
	count   int                // of all changes
}

func (s *Scheduler) noteJoined(hello *wire.Hello) {
	if _, known := s.roster.present[hello.ID]; !known {
		s.roster.present[hello.ID] = describe(&hello.Worker, hello.Status)
		s.announce(job.WorkerChange{Worker: s.roster.present[hello.ID]})
	}
}

// workerDown gives a worker up.
func (s *Scheduler) workerDown(now proto.Time, id proto.NodeID) {
	s.core.WorkerDown(now, id, &s.out)
	if worker, known := s.roster.present[id]; known {
		delete(s.roster.present, id)
		s.announce(job.WorkerChange{Worker: worker, Left: true})
	}
}

func (s *Scheduler) announce(change job.WorkerChange) {
	r := &s.roster
	r.changes, r.count = append(r.changes[max(0, len(r.changes)-keptChanges+1):], change), r.count+1
	for c := range s.sessions {
		for ref := range c.watches {
			s.send(c.peer, &wire.Reply{Ref: ref, Changes: []job.WorkerChange{change}, Cursor: s.rosterCursor(r.count)})
		}
		clear(c.watches)
	}
}

func (s *Scheduler) rosterCursor(count int) string { return fmt.Sprintf("%x %d", uint64(s.id), count) }

// watch answers with the changes after a cursor, once there are any. For a cursor that is too old,
// or another scheduler's, it lists the workers instead.
func (s *Scheduler) watch(c *session, r *wire.Request) *wire.Reply {
	if !s.ready.Load() && s.gossip.Load() != nil && !s.draining {
		return &wire.Reply{Error: errNotJoined} // its list would make every worker seem to have left
	}
	var owner uint64
	var seen int
	_, err := fmt.Sscanf(r.Cursor, "%x %d", &owner, &seen)
	answer, missed := &wire.Reply{Cursor: s.rosterCursor(s.roster.count)}, s.roster.count-seen
	switch {
	case err != nil || proto.NodeID(owner) != s.id || missed < 0 || missed > len(s.roster.changes):
		for _, worker := range s.roster.present {
			answer.Workers = append(answer.Workers, worker)
		}
	case missed == 0:
		c.watches[r.Ref] = true
		return nil
	default:
		answer.Changes = s.roster.changes[len(s.roster.changes)-missed:]
	}
	return answer
}
