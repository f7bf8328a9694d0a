package harrier

import (
	"errors"
	"fmt"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// The kinds of error, for [errors.Is]. An error that is none of them comes from a context.
var (
	// ErrInvalid is a mistake in a job or a config, or a port in use.
	ErrInvalid error = job.Invalid
	// ErrUnauthorized is a missing or refused token.
	ErrUnauthorized error = job.Unauthorized
	// ErrForbidden is something that a tenant's token may not do.
	ErrForbidden error = job.Forbidden
	// ErrNotFound is a job that never existed, or is no longer retained.
	ErrNotFound error = job.NotFound
	// ErrJobLost is a job whose scheduler has gone.
	ErrJobLost error = job.JobLost
	// ErrTooLarge is a job or a task over a limit.
	ErrTooLarge error = job.TooLarge
	// ErrUnschedulable is a job with a task that no present worker could ever run.
	ErrUnschedulable error = job.Unschedulable
	// ErrUnavailable is a cluster out of reach, or a client that has been closed.
	ErrUnavailable error = job.Unavailable
)

// Why a task did not succeed, for [errors.Is] on a [TaskError]. A failure that is neither of
// these is the task's own, and has used up its retries.
var (
	// ErrPermanent is a failure that was marked by [Permanent].
	ErrPermanent = errors.New("the task failed for good")
	// ErrTaskLost is a task whose workers were lost under it. It may have run, and may be worth submitting again.
	ErrTaskLost = errors.New("the task was lost")
)

// Permanent marks a function's error as one that no retry would mend.
func Permanent(err error) error { return worker.Permanent(err) }

// TaskError is the error of a task that did not succeed.
type TaskError struct {
	Result Result
}

func (e *TaskError) Error() string {
	return fmt.Sprintf("task %d %s: %s", e.Result.Index, e.Result.State, e.Result.Error)
}

// Is matches [ErrPermanent] and [ErrTaskLost].
func (e *TaskError) Is(target error) bool {
	return target == ErrPermanent && e.Result.ErrorCode == job.FaultPermanent || target == ErrTaskLost && e.Result.State == Lost
}

// Err is nil if the task succeeded, and else a [*TaskError].
func (r *Result) Err() error {
	if r.State == Succeeded {
		return nil
	}
	return &TaskError{*r}
}
