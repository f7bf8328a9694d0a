package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// OutputFunc takes a piece of an attempt's output. The data is good only during the call.
type OutputFunc = func(index, attempt int, stream job.Stream, data []byte)

// Options says how a job is tied to its caller.
type Options struct {
	// Attached cancels the job if it is released or this client's link closes.
	Attached bool
	// Unread leaves the results for a later Follow. The Job is then good only for its id.
	Unread bool
	// NoWait returns job.Overloaded instead of waiting for room.
	NoWait bool
	// OnOutput gets all of any output that is too large to come with its result. It implies Attached.
	OnOutput OutputFunc
}

// Job is one reading of a job's results.
type Job struct {
	call   *call
	id     string
	added  int
	state  job.State
	unpaid int // bytes read and not yet credited
}

// Submit returns once a scheduler has accepted the job.
func (c *Client) Submit(ctx context.Context, spec job.Spec, tasks []job.Task, opts Options) (*Job, error) {
	if len(tasks) == 0 {
		return nil, job.Errorf(job.Invalid, "job: tasks: there are none; give it at least one")
	}
	if err := cmp.Or(job.ValidateTasks(0, tasks), job.ValidateIDs(tasks)); err != nil {
		return nil, err
	}
	return c.submit(ctx, &wire.Request{Spec: &spec, Tasks: tasks}, opts)
}

// Open starts a job whose tasks come later, by Add, until Seal.
func (c *Client) Open(ctx context.Context, spec job.Spec, opts Options) (*Job, error) {
	return c.submit(ctx, &wire.Request{Spec: &spec, Open: true}, opts)
}

func (c *Client) submit(ctx context.Context, r *wire.Request, opts Options) (*Job, error) {
	if err := r.Spec.Validate(); err != nil {
		return nil, err
	}
	r.Op, r.Unread, r.Attached, r.Streamed = wire.Submit, opts.Unread, opts.Attached, opts.OnOutput != nil
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		s, err := c.homeSession(ctx)
		if err != nil {
			return nil, err
		}
		accepted, err := s.ask(ctx, r, opts.OnOutput)
		if err == nil {
			return &Job{call: accepted, id: accepted.reply.Job}, nil
		}
		if opts.NoWait || !errors.Is(err, job.Overloaded) {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Follow reads the results of any scheduler's job, passing over so many first.
func (c *Client) Follow(ctx context.Context, id string, after int) (*Job, error) {
	followed, err := c.askOwner(ctx, wire.Request{Op: wire.Follow, Job: id, After: after})
	if err != nil {
		return nil, err
	}
	return &Job{call: followed, id: id}, nil
}

// ID names the job across the cluster.
func (j *Job) ID() string { return j.id }

// Add appends tasks to an open job: all of them, or none. One goroutine may call it at a time.
func (j *Job) Add(ctx context.Context, tasks []job.Task) error {
	if err := job.ValidateTasks(j.added, tasks); err != nil {
		return err
	}
	_, err := j.call.session.ask(ctx, &wire.Request{Op: wire.Add, Job: j.id, Tasks: tasks}, nil)
	if err == nil {
		j.added += len(tasks)
	}
	return err
}

// Seal says that an open job has no more tasks.
func (j *Job) Seal() { j.call.session.link.Post(&wire.Request{Op: wire.Seal, Job: j.id}) }

// Cancel ends the unfinished tasks. Their results still come.
func (j *Job) Cancel(ctx context.Context) error {
	_, err := j.call.session.ask(ctx, &wire.Request{Op: wire.Cancel, Job: j.id}, nil)
	return err
}

// Release stops the results coming. It is not needed after io.EOF.
func (j *Job) Release() { j.call.release() }

// State is the job's final state, once Next has returned io.EOF.
func (j *Job) State() job.State { return j.state }

// Next waits for results, in order of completion, and returns io.EOF after the last.
// If the context ends, nothing is lost. One goroutine may call it at a time.
func (j *Job) Next(ctx context.Context) (results []job.Result, err error) {
	for len(results) == 0 && err == nil {
		err = j.receive(ctx, func(r *job.Result) bool {
			results = append(results, *r)
			return true
		})
	}
	return results, err
}

// Each passes on all the results, without holding them, and releases the job if it stops early.
// The result is good only during the call; what it points to stays good.
func (j *Job) Each(ctx context.Context, use func(*job.Result) bool) (err error) {
	defer func() {
		if !j.state.Ended() {
			j.Release()
		}
	}()
	for err == nil {
		err = j.receive(ctx, use)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// receive waits for results and passes on those that have arrived. It returns io.EOF if there
// will be no more, or if use wants no more.
func (j *Job) receive(ctx context.Context, use func(*job.Result) bool) error {
	if j.state.Ended() {
		return io.EOF
	}
	var arrived []*wire.Results
	err := j.call.await(ctx, func() bool {
		arrived, j.call.results = j.call.results, nil
		return len(arrived) > 0
	})
	if err != nil {
		return err
	}
	var result job.Result
	for _, m := range arrived {
		for data := m.Data; len(data) > 0; {
			result = job.Result{}
			if data, err = result.UnmarshalMsg(data); err != nil {
				return job.Errorf(job.Unavailable, "garbage on the link: in a result: %v", err)
			}
			// The bytes after each of these are another result's.
			if result.Output = slices.Clip(result.Output); result.Process != nil {
				result.Process.Stdout, result.Process.Stderr = slices.Clip(result.Process.Stdout), slices.Clip(result.Process.Stderr)
			}
			if !use(&result) {
				return io.EOF
			}
		}
		j.state, j.unpaid = m.State, j.unpaid+len(m.Data)
	}
	if j.unpaid >= wire.ResultWindow/4 && !j.state.Ended() {
		j.call.session.link.Post(&wire.Credit{Ref: j.call.ref, Bytes: j.unpaid})
		j.unpaid = 0
	}
	return nil
}
