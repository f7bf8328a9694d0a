package node

import (
	"github.com/harrier-sched/harrier/internal/wire"
)

// sharing is a job's shared data on its way to workers. They ask for it when their first task of
// the job starts, so one that only hands a task back is sent nothing.
type sharing struct {
	frame   []byte // encoded once, for all links
	holders []*peer
}

// onFetch ignores a job that has ended, whose attempts are being stopped.
func (s *Scheduler) onFetch(worker *peer, m *wire.Shared) {
	r := s.store.records[m.Job]
	if r == nil || r.job.State.Ended() {
		return
	}
	if r.sharing == nil {
		frame, _ := wire.Append(nil, &wire.Shared{Job: m.Job, Data: r.job.Spec.Shared}) // its size was checked
		r.sharing = &sharing{frame: frame}
	}
	r.sharing.holders = append(r.sharing.holders, worker)
	s.letOut(outgoing{to: worker, frame: r.sharing.frame})
}

// unshare lets the workers drop the data of a job that has ended.
func (s *Scheduler) unshare(r *record) {
	r.job.DropShared()
	if r.sharing == nil {
		return
	}
	frame, _ := wire.Append(nil, &wire.Shared{Job: r.job.ID}) // it must not overtake the data
	for _, worker := range r.sharing.holders {
		s.letOut(outgoing{to: worker, frame: frame})
	}
	r.sharing = nil
}
