package owner

import (
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// CancelFor is Cancel, and records who has asked for it, unless the job was cancelled already.
func (s *Scheduler) CancelFor(now proto.Time, j *Job, by string, out *Outbox) {
	if !j.State.Ended() && j.tasks.Stopped() != cancelled {
		s.noteCanceller(j, by)
	}
	s.Cancel(now, j, out)
}

// CancelTaskFor is CancelTask, and records who has asked for it, unless the task has ended.
func (s *Scheduler) CancelTaskFor(now proto.Time, j *Job, index int, by string, out *Outbox) *job.Error {
	if index >= 0 && index < j.Counts.Total && j.unfinished(index) != nil {
		s.noteCanceller(j, by)
	}
	return s.CancelTask(now, j, index, out)
}

func (s *Scheduler) noteCanceller(j *Job, by string) {
	if j.Spec.Audit == nil || j.Spec.Audit.CancelledBy != by {
		j.Spec.Audit = j.Spec.Audit.WithCanceller(by)
		s.jobs.journal.Note(ledger.Entry{Kind: ledger.CancelledBy, Job: j.ID, Data: []byte(by)})
	}
}
