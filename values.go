package harrier

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// Ref refers to a value: a named output of a task, of any size, that stays on the workers. It is plain data, to be
// returned by a function or put in the input of another task of the same job. It is good for as long as that job lasts.
type Ref struct {
	// Job is the id that the value's job had at its start, and Task the index of the task that made it.
	Job  string `json:"job,omitempty"`
	Task int    `json:"task,omitempty"`
	// TaskID stands in for both in a Ref from [RefTo].
	TaskID string `json:"task_id,omitempty"`
	Name   string `json:"name"`
	// Size is in bytes. A Ref from [RefTo] has none.
	Size int64 `json:"size,omitempty"`
}

// RefTo refers to a value that the task with an id will make, in the job that the Ref is used in.
// A task that is submitted with it in its input comes After that task.
func RefTo(taskID, name string) Ref { return Ref{TaskID: taskID, Name: name} }

func (r Ref) String() string {
	if r.TaskID != "" {
		return fmt.Sprintf("value %.100q of task %.100q", r.Name, r.TaskID)
	}
	return fmt.Sprintf("value %.100q of task %d", r.Name, r.Task)
}

// within is what the value is called in the job that first had an id, which is empty for one that has yet to start.
func (r Ref) within(firstID string) (job.ValueID, error) {
	switch {
	case r.TaskID != "":
		return job.ValueID{ID: r.TaskID, Name: r.Name}, nil
	case r.Job == "":
		return job.ValueID{}, job.Errorf(job.Invalid, "the Ref is empty; take one from ValueWriter.Ref or RefTo")
	case r.Job != firstID:
		return job.ValueID{}, job.Errorf(job.Invalid, "%v belongs to job %.100s, and a value is good only within its own job, while that lasts; "+
			"start one job with Client.Open, and Add to it both the task that makes the value and those that read it", r, r.Job)
	}
	return job.ValueID{Index: r.Task, Name: r.Name}, nil
}

// ValueWriter writes a value to its worker's disk. One goroutine may use it at a time.
type ValueWriter struct {
	to  io.WriteCloser
	ref Ref
}

// CreateValue begins a value of the task that ctx belongs to. A task may have 16,384, each with a name of its own
// of up to 255 bytes. They count only if the function succeeds.
//
// If a value is lost with its worker, its task runs again, so that should write the same values every time.
func CreateValue(ctx context.Context, name string) (*ValueWriter, error) {
	t, err := runningTask(ctx, "CreateValue", "only a task can make a value")
	if err != nil {
		return nil, err
	}
	to, err := t.CreateValue(name)
	if err != nil {
		return nil, err
	}
	return &ValueWriter{to, Ref{Job: firstIDOf(&t), Task: t.Index, Name: name}}, nil
}

// Write appends to the value, and waits while the worker's store is full.
// After an error the task fails, whatever the function returns.
func (w *ValueWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	w.ref.Size += int64(n)
	return n, err
}

// Close finishes the value. One that is left open is closed when the function returns.
func (w *ValueWriter) Close() error { return w.to.Close() }

// Ref refers to the value. Its Size is what has been written so far.
func (w *ValueWriter) Ref() Ref { return w.ref }

// OpenValue reads a value for the task that ctx belongs to, and first fetches it if the worker lacks it.
// If it is lost, ctx ends, and the task runs again once the value has been made again.
func OpenValue(ctx context.Context, ref Ref) (io.ReadSeekCloser, error) {
	t, err := runningTask(ctx, "OpenValue", "a caller reads a value with Job.OpenValue")
	if err != nil {
		return nil, err
	}
	id, err := ref.within(firstIDOf(&t))
	if err != nil {
		return nil, Permanent(err)
	}
	return t.OpenValue(ctx, id)
}

// OpenValue reads one of the job's values, by way of its scheduler, and waits if that has to be made again.
// The job must not have ended, so to read the values of its last tasks, start it with [Client.Open].
// The reading ends with ctx or Close.
func (j *Job) OpenValue(ctx context.Context, ref Ref) (io.ReadCloser, error) {
	id, err := ref.within(j.id)
	if err != nil {
		return nil, err
	}
	return j.link.OpenValue(ctx, j.ID(), id)
}

func runningTask(ctx context.Context, call, otherwise string) (worker.Task, error) {
	t, ok := worker.TaskOf(ctx)
	if !ok {
		return t, job.Errorf(job.Invalid, "%s needs the context that a function was called with, or one derived from it; %s", call, otherwise)
	}
	return t, nil
}

func firstIDOf(t *worker.Task) string { return cmp.Or(t.FirstID, t.Job) }
