package harrier

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// jobFiles is what a job's caller sends, and where it puts what comes back.
type jobFiles struct {
	root     string
	supplier files.Supplier
	returnTo *files.Target // nil if returned files stay with the scheduler
}

func newJobFiles(spec *JobSpec) (f *jobFiles, err error) {
	f = new(jobFiles)
	if f.root, err = filepath.Abs(spec.SendFrom); err != nil {
		return nil, inField("SendFrom: ", err)
	}
	if spec.ReturnTo == "" {
		return f, nil
	}
	dir, err := filepath.Abs(spec.ReturnTo)
	if err == nil {
		err = os.MkdirAll(dir, 0o777) // now, so that no task runs in vain
	}
	if err != nil {
		return nil, inField("ReturnTo: ", err)
	}
	f.returnTo = files.NewTarget(dir)
	return f, nil
}

// options ties the files, if there are any, to a job.
func (f *jobFiles) options(o client.Options) client.Options {
	if f == nil {
		return o
	}
	o.Files = &f.supplier
	if f.returnTo != nil {
		o.OnReturned = f.onReturned
	}
	return o
}

func checkReturn(patterns []string) error {
	for _, pattern := range patterns {
		if err := files.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

// onReturned fails a task whose files cannot be written for a reason of its own.
func (f *jobFiles) onReturned(ctx context.Context, from store.Blobs, jobID string, r *job.Result) error {
	err := receive(ctx, f.returnTo, from, jobID, r)
	if errors.Is(err, job.Invalid) {
		r.State, r.Added, r.Fault = job.Failed, nil, &job.Fault{Code: job.FaultFiles, Message: err.Error()}
		return nil
	}
	return err
}

func receive(ctx context.Context, to *files.Target, from store.Blobs, jobID string, r *job.Result) error {
	name := fmt.Sprintf("task %d", r.Index)
	if _, err := to.Receive(ctx, from, jobID, r, name); err != nil {
		return fmt.Errorf("the files of %s cannot be written: %w", name, err)
	}
	return nil
}

// Fetch writes into a folder, which it makes if need be, the files that were returned by the tasks at some indexes, or
// with none by all that have succeeded so far. Each task's appear whole or not at all, in place of any at their paths.
// A path that two of the tasks have returned is [ErrInvalid], unless one got it from the other, whose version it then replaces.
func (j *Job) Fetch(ctx context.Context, dir string, indexes ...int) error {
	if dir == "" {
		return job.Errorf(job.Invalid, `fetch: no folder is named; write "." for the working directory`)
	}
	id, to := j.ID(), files.NewTarget(dir)
	from, err := j.link.BlobsOf(ctx, id)
	if err != nil {
		return err
	}
	write := func(results []job.Result) error {
		return files.ReceiveAll(ctx, results, func(ctx context.Context, r *job.Result) error { return receive(ctx, to, from, id, r) })
	}
	if len(indexes) == 0 {
		return j.peekAll(ctx, id, write)
	}
	results, err := j.peekAt(ctx, id, indexes)
	if err != nil {
		return err
	}
	return write(results)
}

// peekAll passes on the results so far, in batches, in the order of their ending.
func (j *Job) peekAll(ctx context.Context, id string, use func([]job.Result) error) error {
	for seen := 0; ; {
		glimpse, err := j.link.Peek(ctx, id, seen)
		if err != nil {
			return err
		}
		if glimpse.Skipped > 0 {
			return errDropped(id)
		}
		if err := use(glimpse.Results); err != nil {
			return err
		}
		if seen += len(glimpse.Results); len(glimpse.Results) == 0 || seen >= glimpse.Status.Counts.Ended() {
			return nil
		}
	}
}

// peekAt leaves out the tasks' output, which could take much memory.
func (j *Job) peekAt(ctx context.Context, id string, indexes []int) (results []job.Result, _ error) {
	for _, index := range indexes {
		task, err := j.link.Task(ctx, id, index)
		r := &task.Result
		switch {
		case err != nil:
			return nil, err
		case r.State == job.Unknown:
			return nil, errDropped(id)
		case r.State != job.Succeeded:
			return nil, job.Errorf(job.NotFound, "task %d of job %s has returned no files, since its state is %v; only one that has succeeded does", index, id, r.State)
		}
		results = append(results, job.Result{Index: r.Index, ID: r.ID, State: r.State, Made: r.Made})
	}
	return results, nil
}

func errDropped(id string) error {
	return job.Errorf(job.NotFound, "job %s no longer has some results that were read, or their files; set ReturnTo to have files written as their results come", id)
}
