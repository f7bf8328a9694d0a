package run

import (
	"context"
	"errors"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// maxBatch is the weight of the tasks that are added to the job at once.
const maxBatch = 1024

var errStoppedReading = errors.New("stopped before the input ended")

// task is one input on its way through the run.
type task struct {
	occurrence
	number    int // its position in the input, from 1
	values    []string
	line      int   // at which its block starts
	slot      int   // its {%}
	weight    int64 // how much memory it takes
	room      int64 // what it holds of the window
	command   *job.Command
	overrides *job.Overrides // its own files
	unsent    *job.Fault     // why those could not be had

	attempt  int // that outputs belongs to
	live     liveState
	outputs  [2]output
	ended    time.Time // zero until there is a result
	result   job.Result
	returned []string // paths, for the joblog
}

// feed adds tasks to the job until the input or reading ends, and then seals it.
func (r *runner) feed(ctx, reading context.Context, j Job) error {
	defer j.Seal()
	index, taken := 0, false
	err := r.eachBatch(reading, func(batch []*task) error {
		tasks := make([]job.Task, len(batch))
		r.mu.Lock()
		for i, t := range batch {
			tasks[i].Command, t.command = t.command, nil
			tasks[i].Overrides = t.overrides
			r.tasks[index] = t
			index++
		}
		r.mu.Unlock()
		err := addInParts(ctx, j, tasks)
		taken = taken || err == nil
		return err
	})
	if err != nil && !taken && ctx.Err() == nil {
		_ = j.Cancel(ctx) // or a job that was refused would be listed as succeeded; the error is reported either way
	}
	return err
}

// addInParts halves a batch until its files fit in the scheduler's store at once.
func addInParts(ctx context.Context, j Job, tasks []job.Task) error {
	err := j.Add(ctx, tasks)
	if len(tasks) == 1 || !errors.Is(err, job.NotFound) {
		return err
	}
	half := len(tasks) / 2
	if err := addInParts(ctx, j, tasks[:half:half]); err != nil {
		return err
	}
	return addInParts(ctx, j, tasks[half:])
}

// eachBatch hands over whatever tasks have gathered since the last call. Reading has its own
// goroutine, since nothing can interrupt it.
func (r *runner) eachBatch(ctx context.Context, handle func([]*task) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	queue := make(chan *task, maxBatch)
	var readErr error
	go func() {
		defer close(queue)
		readErr = r.read(ctx, queue)
	}()
	var batch []*task
	for {
		select {
		case <-ctx.Done():
			select {
			case _, more := <-queue:
				if !more {
					return readErr
				}
			default:
			}
			return errStoppedReading
		case t, more := <-queue:
			if !more {
				return readErr
			}
			batch = append(batch[:0], t)
			for weight := t.weight; weight < maxBatch && len(queue) > 0; weight += t.weight {
				t = <-queue
				batch = append(batch, t)
			}
			if err := handle(batch); err != nil {
				return err
			}
		}
	}
}

func (r *runner) read(ctx context.Context, queue chan<- *task) error {
	defer r.tally.growing.Store(false)
	return r.sweep.Each(func(in sweep.Input) (err error) {
		if r.sweep.Count == 0 {
			r.tally.total.Add(1)
		}
		t := &task{occurrence: occurrence{input: in.Key}, number: in.Number, values: in.Values, line: in.Line}
		if r.sieve != nil {
			verdict, err := r.sieve.admit(t)
			if err != nil {
				return err
			}
			if verdict == skipFailed {
				r.failedEarlier.Add(1)
			}
			if verdict != toRun {
				r.tally.total.Add(-1)
				return nil
			}
		}
		if r.window.enter(ctx, t, &in) != nil || r.slots.take(ctx, t) != nil {
			return errStoppedReading
		}
		if t.command, err = r.sweep.Command(in, t.slot); err != nil {
			return err
		}
		if r.sendOwn(ctx, t, in); ctx.Err() != nil {
			return errStoppedReading
		}
		select {
		case queue <- t:
			return nil
		case <-ctx.Done():
			return errStoppedReading
		}
	})
}

// dryRun prints the commands, and fails as a real run would if files cannot be sent.
func (r *runner) dryRun(ctx context.Context) error {
	r.pace(r.flags.LocalSlots())
	if err := r.eachBatch(ctx, r.printCommands); err != nil {
		return err
	}
	if r.tally.failed.Load() > 0 {
		return ErrTasksFailed
	}
	return nil
}

// printCommands is all that a dry run does with tasks.
func (r *runner) printCommands(batch []*task) error {
	for _, t := range batch {
		switch line := []byte(sweep.ShellLine(t.command)); {
		case t.unsent != nil:
			r.tally.failed.Add(1)
			r.console.say("%s: %s", r.describe(t), cause(&job.Result{Fault: t.unsent}))
		case r.flags.JSON:
			o := r.newObject(t)
			o.bytes("command", &output{head: line})
			if err := o.end(); err != nil {
				return err
			}
		default:
			r.console.write(job.Stdout, append(line, '\n'))
		}
		r.slots.free(t)
		r.window.Release(t.room)
	}
	return r.console.flush()
}
