package harrier

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

// OpenJob is a job that takes more tasks while it runs, from its caller and from its own tasks. It keeps its values
// until it ends. It is safe for concurrent use, and must be closed.
//
// Each result is given out once, by Results or by Wait, and either goes on where the last call left off. The tasks that
// tasks add start as their results are read. If the scheduler dies, the job moves to another, with its values.
type OpenJob struct {
	handle *Job // for what is asked of any job
	open   *client.OpenJob
	files  *jobFiles
}

// Open starts a job with the tasks of spec, if it has any. The job is cancelled if the program dies,
// so it cannot have a Key or be Durable. ctx limits only the start.
func (c *Client) Open(ctx context.Context, spec JobSpec) (*OpenJob, error) {
	if spec.Key != "" || spec.Durable {
		return nil, job.Errorf(job.Invalid, "job: an open job ends with its caller, and so takes no Key or Durable; use Submit for a job that outlives it")
	}
	settings, files, err := spec.settings(ctx, true)
	if err != nil {
		return nil, err
	}
	j, err := c.open(ctx, settings, files)
	if err != nil {
		return nil, err
	}
	if _, err := j.Add(ctx, spec.Tasks...); err != nil {
		j.open.Close()
		return nil, err
	}
	return j, nil
}

func (c *Client) open(ctx context.Context, settings job.Spec, files *jobFiles) (*OpenJob, error) {
	open, err := c.link.OpenGrowing(ctx, settings, files.options(client.Options{}))
	if err != nil {
		return nil, err
	}
	return &OpenJob{&Job{link: c.link, id: open.Job().ID(), submitted: open.Job()}, open, files}, nil
}

// Add gives the job all of the tasks or none, and returns the index of the first. After orders only tasks that are
// added together. Nothing in them is kept, so the caller may change them afterwards.
func (j *OpenJob) Add(ctx context.Context, tasks ...TaskSpec) (first int, err error) {
	converted, err := (&batch{firstID: j.handle.id, files: j.files}).convert(ctx, tasks)
	if err != nil {
		return 0, err
	}
	return j.open.Add(ctx, converted)
}

// Seal lets the job end once it runs out of work: when every result has been read, and neither its task nor the
// body of the loop that read it has added more. So Add and OpenValue still work within that loop.
func (j *OpenJob) Seal() { j.open.Seal() }

// Results yields results in order of completion until the job ends, which takes Seal, Cancel or its Deadline.
// An error is the last thing yielded. Leaving the loop loses no result, and does not cancel the job.
func (j *OpenJob) Results(ctx context.Context) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		if err := j.open.Each(ctx, false, func(o *client.Outcome) bool { return yield(j.resultOf(o), nil) }); err != nil {
			yield(Result{}, err)
		}
	}
}

// Wait returns once every task so far has ended, with those that they have added, whether or not the job is sealed.
// It gives the results that had not been read, in task order, and with an error those that had come by then.
func (j *OpenJob) Wait(ctx context.Context) (results []Result, err error) {
	err = j.open.Each(ctx, true, func(o *client.Outcome) bool {
		results = append(results, j.resultOf(o))
		return true
	})
	slices.SortFunc(results, func(a, b Result) int { return cmp.Compare(a.Index, b.Index) })
	return results, err
}

func (j *OpenJob) resultOf(o *client.Outcome) (r Result) {
	if j.handle.skipOutput.Load() {
		o.DropOutput()
	}
	r.set(&o.Result)
	for i := range o.Added {
		r.Added = append(r.Added, o.FirstAdded+i)
	}
	return r
}

// Cancel stops the job's unfinished tasks, and seals it. Their results still come.
func (j *OpenJob) Cancel(ctx context.Context) error {
	err := j.handle.Cancel(ctx)
	if err == nil {
		j.Seal()
	}
	return err
}

// CancelTask is as [Job.CancelTask].
func (j *OpenJob) CancelTask(ctx context.Context, index int) error {
	return j.handle.CancelTask(ctx, index)
}

// ID is as [Job.ID].
func (j *OpenJob) ID() string { return j.handle.ID() }

// Status is as [Job.Status].
func (j *OpenJob) Status(ctx context.Context) (JobStatus, error) { return j.handle.Status(ctx) }

// Explain is as [Job.Explain].
func (j *OpenJob) Explain(ctx context.Context) ([]Waiting, error) { return j.handle.Explain(ctx) }

// Stdout is as [Job.Stdout].
func (j *OpenJob) Stdout(ctx context.Context, index int, options OutputOptions) (io.ReadCloser, error) {
	return j.handle.Stdout(ctx, index, options)
}

// Stderr is as [Job.Stderr].
func (j *OpenJob) Stderr(ctx context.Context, index int, options OutputOptions) (io.ReadCloser, error) {
	return j.handle.Stderr(ctx, index, options)
}

// SkipOutput is as [Job.SkipOutput].
func (j *OpenJob) SkipOutput() { j.handle.SkipOutput() }

// Fetch is as [Job.Fetch].
func (j *OpenJob) Fetch(ctx context.Context, dir string, indexes ...int) error {
	return j.handle.Fetch(ctx, dir, indexes...)
}

// OpenValue reads one of the job's values, by way of its scheduler, and waits if that has to be made again.
// The reading ends with ctx or Close.
func (j *OpenJob) OpenValue(ctx context.Context, ref Ref) (io.ReadCloser, error) {
	id, err := ref.within(j.handle.id)
	if err != nil {
		return nil, err
	}
	r, _, err := j.open.OpenValue(ctx, id)
	return r, err
}

// Release frees all the values of the tasks at some indexes, as soon as no task that was added before needs them.
func (j *OpenJob) Release(ctx context.Context, indexes ...int) error {
	if len(indexes) == 0 {
		return nil
	}
	return j.open.ReleaseValues(ctx, indexes)
}

// Close ends the job, and frees its values. Tasks that have not ended are cancelled.
func (j *OpenJob) Close() error {
	j.open.Close()
	return nil
}

// AddTasks adds tasks to the open job of the task that ctx belongs to. That happens only once the function has succeeded,
// so a retry adds nothing twice, and they may need its values. If the job refuses them, the task fails with [ErrPermanent].
// They cannot have Send, and may take 16 MiB in all. Nothing in them is kept.
func AddTasks(ctx context.Context, tasks ...TaskSpec) error {
	t, err := runningTask(ctx, "AddTasks", "a caller adds tasks with OpenJob.Add")
	if err != nil {
		return err
	}
	converted, err := (&batch{firstID: firstIDOf(&t)}).convert(ctx, tasks)
	if err != nil {
		return Permanent(err)
	}
	for i := range converted {
		converted[i] = cloneTask(&converted[i])
	}
	if err := t.AddTasks(converted); err != nil {
		return Permanent(err)
	}
	return nil
}

func cloneTask(t *job.Task) (clone job.Task) {
	encoded, _ := t.MarshalMsg(nil) // plain fields cannot fail
	_, _ = clone.UnmarshalMsg(encoded)
	return clone
}
