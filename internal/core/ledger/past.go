package ledger

import "github.com/harrier-sched/harrier/internal/job"

// FromPast is what a job brings from another scheduler, in the ledger's terms and without the tasks.
// So an owner goes on with a moved job just as a new leader does with a durable one. Stopped is as in [SavedJob].
func FromPast(tasks []job.Task, past *job.Past, stopped int) *SavedJob {
	bytes := (len(tasks) + 7) / 8
	saved := &SavedJob{
		Counts: past.Counts(), Stopped: stopped, Site: past.Memo.Site, Results: job.Log{Count: past.Ended()},
		Ended: make([]byte, bytes), Succeeded: make([]byte, bytes),
		Setbacks: job.Setbacks{Overflow: past.FailuresDropped, Products: past.Products},
	}
	for index := range tasks {
		state := job.State(past.States[index])
		if state == job.Pending {
			continue
		}
		markEnded(saved, index, state)
		if state != job.Succeeded {
			saved.Setbacks.Add(index, state, &tasks[index])
		}
	}
	for _, try := range past.Memo.Tries {
		saved.Tries = append(saved.Tries, Try{
			Index: try.Index, Attempt: try.Attempts, Failures: try.Failures, LostOn: try.LostOn, Blamed: try.Blamed, Seclusion: try.Seclusion,
			Due: try.Pause, // it arrives now
		})
	}
	return saved
}
