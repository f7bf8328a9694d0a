package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Move is what a job brings from its last owner.
type Move struct {
	*job.Past // valid
	Former    []proto.JobRef
	// NotBefore holds the job back, while workers that may have its old attempts have yet to link.
	NotBefore proto.Time
}

// TakeOver goes on with a job that comes from another scheduler, as a new leader does with a durable
// one. Its tasks must be arranged by its past. It waits for workers that can run it.
func (s *Scheduler) TakeOver(now proto.Time, sub Submission, move *Move, out *Outbox) (*Job, *job.Error) {
	s.sweep()
	past := move.Past
	from := savedOf(sub.Tasks, past)
	j := &Job{
		ID: s.lastJob + 1, Spec: sub.Spec, Tag: sub.Tag, Counts: from.Counts, Setbacks: from.Setbacks,
		tasks: sub.Tasks, arrival: now, streamed: sub.Streamed, sealed: !sub.Open,
	}
	j.fence = &fence{earliest: proto.Never, latest: proto.Never} // or a task that was cancelled could start
	if j.Spec.Deadline > 0 {
		if past.Age >= j.Spec.Deadline {
			from.Stopped = 1 + slices.Index(stopCauses, pastDeadline)
		}
		j.Spec.Deadline = max(1, j.Spec.Deadline-past.Age)
	}
	j.Outline.Add(0, j.tasks)
	fillGaps(j.tasks, past)
	if err := s.goOn(now, j, from, out); err != nil {
		return nil, job.Errorf(job.Invalid, "%v", err)
	}
	s.lastJob, j.spent = j.ID, past.Memo.Spent
	for _, index := range past.Memo.CancelledTasks {
		_ = s.CancelTask(now, j, index, out) // the index is valid
	}
	if !j.State.Ended() {
		s.raiseFence(now, j, move, out)
		s.touch(j)
		s.settle(now, out)
	}
	return j, nil
}

// fillGaps puts stand-ins for the tasks that did not come, so that they add no need of their own.
func fillGaps(tasks []job.Task, past *job.Past) {
	first := slices.Index(past.States, byte(job.Pending))
	for index := 0; first >= 0 && index < len(tasks); index++ {
		if !past.Brings(index) {
			tasks[index].Func = tasks[first].Func
		}
	}
}

// savedOf is a past in the ledger's terms, without the tasks.
func savedOf(tasks []job.Task, past *job.Past) *ledger.SavedJob {
	bytes := (len(tasks) + 7) / 8
	saved := &ledger.SavedJob{
		Counts: past.Counts(), Site: past.Memo.Site, Results: job.Log{Count: past.Ended()},
		Ended: make([]byte, bytes), Succeeded: make([]byte, bytes),
		Setbacks: job.Setbacks{Overflow: past.FailuresDropped},
	}
	for index := range tasks {
		switch state := job.State(past.States[index]); state {
		case job.Pending:
			continue
		case job.Succeeded:
			saved.Succeeded[index/8] |= 1 << (index % 8)
		default:
			saved.Setbacks.Add(index, state, &tasks[index])
		}
		saved.Ended[index/8] |= 1 << (index % 8)
	}
	for _, try := range past.Memo.Tries {
		saved.Tries = append(saved.Tries, ledger.Try{
			Index: try.Index, Attempt: try.Attempts, Failures: try.Failures, LostOn: try.LostOn, Blamed: try.Blamed, Seclusion: try.Seclusion,
		})
	}
	return saved
}

// TryOf is what a task has used up, unless it has ended.
func (j *Job) TryOf(index int) (_ job.Try, unfinished bool) {
	if j.State.Ended() || j.progress[index].ended {
		return job.Try{}, false
	}
	t, record := &j.progress[index], j.suspects[index]
	return job.Try{
		Index: index, Attempts: int(t.attempt), Failures: int(t.failures),
		LostOn: record.workers, Blamed: record.blamed, Seclusion: j.groups[t.group].need.Seclusion,
	}, true
}

// Site is the value of the label that the job keeps together on, if one was chosen.
func (j *Job) Site() (value string, chosen bool) { return j.site, j.sited }

// Spent is what a job with a budget has cost.
func (j *Job) Spent() float64 { return j.spent }
