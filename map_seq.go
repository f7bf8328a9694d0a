package harrier

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	defaultWindow = 4096
	// inputsPerJob bounds what a scheduler keeps of a sequence that never ends.
	inputsPerJob = 250_000
)

// WithWindow sets how many inputs [MapSeq] may have taken whose outcomes it has not yielded.
// The default is 4,096.
func WithWindow(inputs int) MapOption {
	return MapOption{func(o *mapOptions) { o.window = inputs }}
}

// MapSeq is [Map] for inputs of unknown length. Tasks start while inputs are still coming, and it
// takes no more of them while its window is full, so a slow loop or cluster slows the inputs.
//
// inputs runs on another goroutine, which ends at its next yield once the loop has. Every 250,000
// inputs make a job of their own, which ends before the next starts. It cannot have a Key or be Durable.
func MapSeq[In, Out any](ctx context.Context, c *Client, f *Func[In, Out], inputs iter.Seq[In], options ...MapOption) iter.Seq2[Mapped[Out], error] {
	return func(yield func(Mapped[Out], error) bool) {
		spec, window, err := f.mapSettings(options)
		if err == nil && (spec.Key != "" || spec.Durable || window < 0) {
			err = job.Errorf(job.Invalid, "job: MapSeq takes no Key, Durable or negative window; use Map for a job that outlives its caller")
		}
		if err == nil {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			p := &pipeline{window: make(chan struct{}, cmp.Or(window, defaultWindow))}
			p.tasks = make(chan job.Task, cap(p.window))
			go feed(ctx, p, f, inputs)
			err = p.run(ctx, c.link, spec, func(r *job.Result) bool { return yield(f.outcome(r), nil) })
		}
		if err != nil {
			yield(Mapped[Out]{}, err)
		}
	}
}

// pipeline takes tasks from a sequence to jobs.
type pipeline struct {
	window   chan struct{} // holds one for each input whose outcome has not been yielded
	tasks    chan job.Task
	inputErr error // set before tasks is closed
}

func feed[In, Out any](ctx context.Context, p *pipeline, f *Func[In, Out], inputs iter.Seq[In]) {
	defer close(p.tasks)
	room := func() bool {
		select {
		case p.window <- struct{}{}:
			return ctx.Err() == nil
		case <-ctx.Done():
			return false
		}
	}
	if !room() {
		return
	}
	index := 0
	for in := range inputs {
		var task job.Task
		if task, p.inputErr = f.task(index, in); p.inputErr != nil {
			return
		}
		task.Input = append([]byte(nil), task.Input...) // the sequence may reuse its buffer
		p.tasks <- task
		if index++; !room() {
			return
		}
	}
}

// next waits for a task, and takes those that have gathered with it. It has none after the last.
func (p *pipeline) next(ctx context.Context, limit int) (tasks []job.Task) {
	select {
	case task, more := <-p.tasks:
		for ; more; task, more = <-p.tasks {
			if tasks = append(tasks, task); len(tasks) == limit || len(p.tasks) == 0 {
				break
			}
		}
	case <-ctx.Done():
	}
	return tasks
}

func (p *pipeline) run(ctx context.Context, c *client.Client, spec job.Spec, use func(*job.Result) bool) error {
	began, deadline, wanted := time.Now(), spec.Deadline, true
	for first := 0; wanted; first += inputsPerJob {
		tasks := p.next(ctx, inputsPerJob)
		if len(tasks) == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			return p.inputErr
		}
		if deadline > 0 {
			spec.Deadline = max(1, deadline-time.Since(began))
		}
		open, err := c.Open(ctx, spec, client.Options{})
		if err != nil {
			return err
		}
		added := make(chan error, 1)
		go func() { added <- p.add(ctx, open, tasks) }()
		err = open.Each(ctx, func(r *job.Result) bool {
			r.Index += first
			wanted = use(r)
			<-p.window
			return wanted
		})
		if err == nil && wanted {
			err = <-added
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) add(ctx context.Context, open *client.Job, tasks []job.Task) error {
	defer open.Seal()
	for left := inputsPerJob; len(tasks) > 0; tasks = p.next(ctx, left) {
		if err := open.Add(ctx, tasks); err != nil {
			return err
		}
		if left -= len(tasks); left == 0 {
			break
		}
	}
	return nil
}
