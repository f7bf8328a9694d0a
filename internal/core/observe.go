package core

import (
	"iter"
	"maps"

	"github.com/harrier-sched/harrier/internal/job"
)

// Mishap is an attempt that was lost, or that failed and is retried. No result tells of those.
type Mishap struct {
	Attempt AttemptID
	Worker  string
	Lost    bool
	Fault   *job.Fault
}

// Unfinished is the jobs that have not ended, in no order.
func (s *Scheduler) Unfinished() iter.Seq[*Job] { return maps.Values(s.jobs) }

// UnfinishedIDs is their numbers.
func (s *Scheduler) UnfinishedIDs() iter.Seq[JobID] { return maps.Keys(s.jobs) }

// Reservations is the length of the worker's queue.
func (w *Worker) Reservations() int { return len(w.queue.All()) }

// Ending is the state of an attempt whose task has ended in the given one, perhaps by being stopped.
func (a *Attempt) Ending(state job.State) job.State {
	switch {
	case a.timedOut:
		return job.TimedOut
	case a.killed:
		return job.Cancelled
	}
	return state
}
