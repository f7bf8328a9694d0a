package worker

import (
	"context"
	"io"

	"github.com/harrier-sched/harrier/internal/job"
)

var errNoValues = job.Errorf(job.Invalid, "this worker keeps no values")

// CreateValue begins one of the task's named outputs. It counts if it is closed, and the function succeeds.
func (t *Task) CreateValue(name string) (io.WriteCloser, error) { return nil, errNoValues }

// OpenValue reads a value that another task of the job has made.
func (t *Task) OpenValue(ctx context.Context, id job.ValueID) (io.ReadSeekCloser, error) {
	return nil, errNoValues
}

// AddTasks has tasks added to the task's open job, if the function succeeds.
func (t *Task) AddTasks(tasks []job.Task) error { return errNoValues }
