package client

import (
	"context"
	"errors"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// maxCrashes stops a job that brings down each scheduler before it has a result. The count
	// starts anew after a calm time.
	maxCrashes = 10
	calm       = time.Minute
)

// displaced reports whether a job's link was lost, or its scheduler has given it up.
func displaced(err error) bool { return linkLost(err) || errors.Is(err, job.JobLost) }

// crashes counts the links that a job has lost in quick succession.
type crashes struct {
	count int
	last  *placement
	when  time.Time
}

func (c *crashes) add(at *placement) {
	if at == c.last { // its recovery was interrupted
		return
	}
	if time.Since(c.when) > calm {
		c.count = 0
	}
	c.count, c.last, c.when = c.count+1, at, time.Now()
}

// recover goes on after a job was displaced. If the job has outlived that, the reading resumes
// where it stopped; if not, the job moves. Should the context end meanwhile, the next read tries again.
func (j *Job) recover(ctx context.Context, at *placement, cause error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	follow := wire.Request{Op: wire.Follow, Job: at.id, After: j.read, Movable: j.backup != nil}
	if durable(at.id) { // it is safe, so its reader waits for as long as it takes
		followed, err := j.client.askLeader(ctx, follow, persistence{patience: job.MaxDuration})
		if err == nil {
			j.readFrom(followed, at.id)
		}
		return err
	}
	if linkLost(cause) {
		j.crashes.add(at)
		if j.crashes.count > maxCrashes {
			return cause
		}
	}
	if linkLost(cause) && !j.opts.Attached && j.opts.OnOutput == nil {
		var lost error
		err := j.client.atHome(ctx, false, func(home *session) error {
			followed, err := j.client.askOwnerVia(ctx, home, follow, j)
			switch {
			case err == nil:
				j.readFrom(followed, at.id)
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
	if j.backup == nil {
		return cause
	}
	return j.move(ctx)
}

func (j *Job) readFrom(c *call, id string) {
	j.where.Store(&placement{c, id})
	j.unpaid = 0
}

// move takes the job to another scheduler, where its tasks keep their indexes.
func (j *Job) move(ctx context.Context) error {
	past, tasks := j.backup.pack(j.ID())
	if j.sealed && past.Ended() == len(past.States) { // only the word that it has ended was lost
		counts := past.Counts()
		j.state = counts.Outcome(j.abandoned.Load())
		return nil
	}
	spec := j.spec
	if j.read > 0 {
		spec.Key = "" // whoever repeats the key wants every result, and the next scheduler will lack these
	}
	if !j.sealed {
		spec.WaitForWorkers = true // for the tasks to come: the next scheduler may still be linking
	}
	r := j.submission(&spec, tasks)
	r.Op, r.Past, r.Here = wire.Move, past, spec.Key == ""
	err := j.client.atHome(ctx, true, func(home *session) error {
		if j.abandoned.Load() {
			return job.Errorf(job.JobLost, "job %s was cancelled, and its last results were lost with its scheduler", j.ID())
		}
		if spec.Deadline > 0 {
			past.Age = time.Since(j.accepted)
		}
		return j.place(ctx, home, r)
	})
	if err != nil {
		return err
	}
	j.read = past.Ended()
	// What was cancelled meanwhile was cancelled at the old place.
	moved := j.where.Load()
	if j.abandoned.Load() {
		moved.session.link.Post(&wire.Request{Op: wire.Cancel, Job: moved.id})
	}
	for _, index := range j.backup.cancelledTasks() {
		moved.session.link.Post(&wire.Request{Op: wire.CancelTask, Job: moved.id, Index: index})
	}
	return nil
}

// onMemo takes what the scheduler tells of a job that may have to move.
func (j *Job) onMemo(m *job.Memo) {
	if m.Cancelled {
		j.abandoned.Store(true)
	}
	if j.backup != nil {
		j.backup.noteMemo(m)
	}
}

// onOutput notes the attempt, so that one after a move gets a higher number and a reader can tell them apart.
func (j *Job) onOutput(chunk *wire.Chunk) {
	if j.backup != nil {
		j.backup.noteAttempt(chunk.Attempt.Index, chunk.Attempt.Number)
	}
	if j.opts.OnOutput != nil {
		j.opts.OnOutput(chunk.Attempt.Index, chunk.Attempt.Number, chunk.Stream, chunk.Data)
	}
}
