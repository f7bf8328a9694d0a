package harrier

import (
	"context"
	"iter"
	"runtime"
	"sync/atomic"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

// Job is a handle on an accepted job. It is safe for concurrent use, and needs no closing.
//
// Each call of Results or Wait starts from the first result. The first call takes the results
// that are already on their way; a later one asks the scheduler, which must still retain the job.
//
// If the scheduler dies or is stopped, that first call moves the job to another scheduler, and goes on.
// The job then has a new ID. If it had results by then, later calls get [ErrNotFound].
// A durable job keeps its id, and its readers wait for its next scheduler until their contexts end.
//
// A function that submits a job and waits for it, both with its own context, lends its slot meanwhile.
type Job struct {
	link      *client.Client
	id        string      // as it was first given
	submitted *client.Job // nil if the job was submitted elsewhere
	tasks     int         // 0 if the job was submitted elsewhere

	// taken says that submitted has had its one reader. cleanup releases it if none comes.
	taken   atomic.Bool
	cleanup runtime.Cleanup

	skipOutput atomic.Bool
}

// ID names the job on every scheduler of the cluster.
func (j *Job) ID() string {
	if j.submitted != nil {
		return j.submitted.ID()
	}
	return j.id
}

// Results yields each task's result, in order of completion. An error is the last thing yielded.
// Leaving the loop does not cancel the job.
func (j *Job) Results(ctx context.Context) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		err := j.read(ctx, func(from *job.Result) bool {
			var result Result
			result.set(from)
			return yield(result, nil)
		})
		if err != nil {
			yield(Result{}, err)
		}
	}
}

// Wait returns every result, in task order, once the job has ended. If ctx ends first, the job goes on.
func (j *Job) Wait(ctx context.Context) ([]Result, error) {
	results := make([]Result, j.tasks)
	err := j.read(ctx, func(from *job.Result) bool {
		if missing := from.Index + 1 - len(results); missing > 0 {
			results = append(results, make([]Result, missing)...)
		}
		results[from.Index].set(from)
		return true
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Status asks the job's scheduler where it stands.
func (j *Job) Status(ctx context.Context) (JobStatus, error) {
	s, err := j.link.Status(ctx, j.ID())
	if err != nil {
		return JobStatus{}, err
	}
	return jobStatus(&s), nil
}

// Explain says why the job's waiting tasks wait. It returns nothing if none does.
func (j *Job) Explain(ctx context.Context) ([]Waiting, error) {
	explanation, err := j.link.Explain(ctx, j.ID())
	var all []Waiting
	for _, from := range explanation.Waiting {
		w := Waiting{Tasks: from.Tasks, Indexes: from.Indexes, IDs: from.IDs, Reason: from.Reason, Message: from.Message}
		for _, t := range from.Workers {
			w.Workers = append(w.Workers, WorkerCount{Reason: t.Reason, Detail: t.Detail, Count: t.Workers})
		}
		all = append(all, w)
	}
	return all, err
}

// Cancel stops the job: its unfinished tasks end [Cancelled]. A job that has ended stays as it is.
func (j *Job) Cancel(ctx context.Context) error {
	if j.submitted != nil {
		return j.submitted.Cancel(ctx)
	}
	_, err := j.link.Cancel(ctx, j.id)
	return err
}

// CancelTask ends one task [Cancelled], and stops it if it runs. The others go on, except those
// that come after it. A task that has ended stays as it is.
func (j *Job) CancelTask(ctx context.Context, index int) error {
	if j.submitted != nil {
		return j.submitted.CancelTask(ctx, index)
	}
	_, err := j.link.CancelTask(ctx, j.id, index)
	return err
}

func (j *Job) read(ctx context.Context, use func(*job.Result) bool) (err error) {
	feed := j.submitted
	if feed != nil && !j.taken.Swap(true) {
		j.cleanup.Stop()
		runtime.KeepAlive(j) // or the cleanup could already be queued
	} else if feed, err = j.link.Follow(ctx, j.ID(), 0); err != nil {
		return err
	}
	if !j.skipOutput.Load() {
		return feed.Each(ctx, use)
	}
	feed.LeaveOutput()
	return feed.Each(ctx, func(r *job.Result) bool {
		r.DropOutput()
		return use(r)
	})
}
