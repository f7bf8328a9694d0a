package client

import (
	"context"
	"errors"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// failoverPatience is how long a client goes on looking for a scheduler, as one that restarts.
	failoverPatience = 3 * time.Second
	// restartPatience comes before that if the scheduler was told to stop, as when its pod is replaced.
	restartPatience = 30 * time.Second
	// maxCrashes stops a job that brings down each scheduler before it has a result. The count
	// starts anew after a calm time.
	maxCrashes   = 10
	calm         = time.Minute
	longestPause = 250 * time.Millisecond
)

func linkLost(err error) bool { return errors.Is(err, job.Unavailable) && !errors.Is(err, errClosed) }

// displaced reports whether a job's link was lost, or its scheduler has given it up.
func displaced(err error) bool { return linkLost(err) || errors.Is(err, job.JobLost) }

// persistence says when to try a call again.
type persistence struct {
	patience    time.Duration // for a scheduler that is gone
	waitForRoom bool
	restarting  func() bool // if it is set, the patience does not run while it reports true
}

// persist calls try until it finds its scheduler neither gone nor, if that matters, overloaded.
func persist(ctx context.Context, how persistence, try func() error) error {
	var since time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case how.waitForRoom && errors.Is(err, job.Overloaded):
			since = time.Time{}
		case !linkLost(err) || how.patience == 0:
			return err
		case since.IsZero(), how.restarting != nil && how.restarting():
			since = time.Now()
		case time.Since(since) > how.patience:
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// atHome persists with the home scheduler, whichever that is by then.
func (c *Client) atHome(ctx context.Context, waitForRoom bool, try func(*session) error) error {
	how := persistence{waitForRoom: waitForRoom}
	if c.remote() {
		how.patience, how.restarting = failoverPatience, c.homeMayRestart
	}
	return persist(ctx, how, func() error {
		s, err := c.homeSession(ctx)
		if err == nil {
			err = try(s)
		}
		return err
	})
}

func (c *Client) homeMayRestart() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.home.mayRestart()
}

// recover goes on after a job was displaced. If the job has outlived that, the reading resumes
// where it stopped; if not, the tasks with no result are submitted anew. Should the context end
// meanwhile, the next read tries again.
func (j *Job) recover(ctx context.Context, at *placement, cause error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if durable(at.id) { // it is safe, so its reader waits for as long as it takes
		followed, err := j.client.askLeader(ctx, wire.Request{Op: wire.Follow, Job: at.id, After: j.read}, persistence{patience: job.MaxDuration})
		if err == nil {
			j.where.Store(&placement{call: followed, id: at.id})
			j.unpaid = 0
		}
		return err
	}
	if linkLost(cause) && j.crashes.add(at) > maxCrashes {
		return cause
	}
	if linkLost(cause) && !j.opts.Attached && j.opts.OnOutput == nil {
		var lost error
		err := j.client.atHome(ctx, false, func(home *session) error {
			followed, err := j.client.askOwnerVia(ctx, home, wire.Request{Op: wire.Follow, Job: at.id, After: j.read})
			switch {
			case err == nil:
				j.where.Store(&placement{followed, at.id, at.renumbering})
				j.unpaid = 0
			case ctx.Err() == nil && home.failure() == nil:
				lost, err = err, nil // the scheduler that answered knows no better
			}
			return err
		})
		if err != nil || lost == nil {
			return err
		}
		cause = lost
	}
	if j.backup == nil || j.abandoned.Load() {
		return cause
	}
	return j.resubmit(ctx, cause)
}

// crashes counts the links that a job has lost in quick succession.
type crashes struct {
	count int
	last  *placement
	when  time.Time
}

func (c *crashes) add(at *placement) int {
	if at == c.last { // its recovery was interrupted
		return c.count
	}
	if time.Since(c.when) > calm {
		c.count = 0
	}
	c.count, c.last, c.when = c.count+1, at, time.Now()
	return c.count
}

func (j *Job) resubmit(ctx context.Context, cause error) error {
	tasks, numbers := j.backup.unfinished(j.added)
	leaveOut := func(ended []job.Result) {
		if len(ended) > 0 {
			j.owed = append(j.owed, ended...)
			tasks, numbers = j.backup.unfinished(j.added)
		}
	}
	leaveOut(j.backup.withdrawn(tasks, numbers))
	if j.backup.unmet != nil {
		leaveOut(j.backup.doomed(tasks, numbers))
		dropMetLinks(tasks)
	}
	if len(tasks) == 0 && j.sealed {
		j.state = job.Succeeded
		return nil
	}
	spec := j.spec
	if len(tasks) < j.added {
		spec.Key = "" // it names the whole job
	}
	spec.WaitForWorkers = true // it was accepted once, and the next scheduler may still be linking
	if spec.Deadline > 0 {
		spec.Deadline = max(1, spec.Deadline-time.Since(j.accepted))
	}
	if spec.HaltAfter > 0 {
		if spec.HaltAfter -= j.backup.failures; spec.HaltAfter <= 0 {
			return cause // it has halted, and must start nothing more
		}
	}
	if len(j.backup.ranOn) > 0 {
		if err := j.keepSite(ctx, &spec, tasks); err != nil {
			return err
		}
	}
	if err := j.place(ctx, spec, tasks, numbers); err != nil {
		return err
	}
	j.read, j.unpaid = 0, 0
	// What was cancelled meanwhile was cancelled at the old place.
	moved := j.where.Load()
	if j.abandoned.Load() {
		moved.session.link.Post(&wire.Request{Op: wire.Cancel, Job: moved.id})
	}
	for there, task := range numbers.moved {
		if j.backup.isCancelled(task.index) {
			moved.session.link.Post(&wire.Request{Op: wire.CancelTask, Job: moved.id, Index: there})
		}
	}
	return nil
}

func (j *Job) renumberOutput(numbers renumbering) OutputFunc {
	if j.opts.OnOutput == nil || j.backup == nil {
		return j.opts.OnOutput
	}
	return func(index, attempt int, stream job.Stream, data []byte) {
		index, attempt = numbers.apply(index, attempt)
		j.backup.noteOutput(index, attempt)
		j.opts.OnOutput(index, attempt, stream, data)
	}
}
