package ledger

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// MayRetry is false if no job in the archive has tasks for a retry.
func (a Archive) MayRetry() bool { return a.Failures || a.States&(1<<job.Cancelled) != 0 }

// IsDoneWith reports whether no task of a job can run any more, not even in a retry. It is never true too early.
func (l *Ledger) IsDoneWith(id proto.JobID) bool {
	if j := l.jobs[id]; j != nil {
		return j.State.Ended() && !j.Spec.Retriable(&j.Counts)
	}
	for i := range l.archives {
		if l.archives[i].Holds(id) {
			return !l.archives[i].MayRetry()
		}
	}
	return id <= l.LastJob
}
