package harrier

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	defaultWindow = 4096
	maxWindow     = 1_000_000
	// inputsPerJob bounds what a scheduler keeps of a sequence that never ends.
	inputsPerJob = 250_000
)

// WithWindow sets how many inputs [MapSeq] may have taken whose outcomes it has not yielded.
// The default is 4,096, and the limit 1,000,000.
func WithWindow(inputs int) MapOption {
	return MapOption{func(o *mapOptions) { o.window = inputs }}
}

// MapSeq is [Map] for inputs of unknown length. Tasks start while inputs are still coming, and it
// takes no more of them while its window is full, so a slow loop or cluster slows the inputs.
//
// inputs runs on another goroutine, which ends at its next yield once the loop has. Every 250,000
// inputs make a job of their own, which ends before the next starts, unless they must keep together or
// share a budget. It cannot have a Key or be Durable.
// If its Deadline passes or its job is cancelled before the inputs end, it yields an error that says so.
func MapSeq[In, Out any](ctx context.Context, c *Client, f *Func[In, Out], inputs iter.Seq[In], options ...MapOption) iter.Seq2[Mapped[Out], error] {
	return func(yield func(Mapped[Out], error) bool) {
		spec, chosen, err := f.mapSettings(ctx, options)
		if err == nil && (spec.Key != "" || spec.Durable || chosen.window < 0 || chosen.window > maxWindow) {
			err = job.Errorf(job.Invalid, "job: MapSeq takes a window of 1 to %d, and no Key or Durable; use Map for a job that outlives its caller", maxWindow)
		}
		if err == nil {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			p := &pipeline{window: make(chan struct{}, cmp.Or(chosen.window, defaultWindow)), perJob: cmp.Or(chosen.perJob, inputsPerJob), files: chosen.files}
			if spec.Together.Label != "" || spec.QoS != nil && spec.QoS.Budget > 0 {
				p.perJob = job.MaxTasks + 1 // a second job would choose its site, or spend the budget, anew
			}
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
	perJob   int
	files    *jobFiles
	inputErr error // set before tasks is closed
	// exhausted says that next has found tasks closed.
	exhausted bool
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
	if p.exhausted {
		return nil
	}
	select {
	case task, more := <-p.tasks:
		for ; more; task, more = <-p.tasks {
			if tasks = append(tasks, task); len(tasks) == limit || len(p.tasks) == 0 {
				break
			}
		}
		p.exhausted = !more
	case <-ctx.Done():
	}
	return tasks
}

var (
	errPastDeadline = fmt.Errorf("the job's deadline passed before its inputs ended: %w", context.DeadlineExceeded)
	errJobCancelled = fmt.Errorf("the job was cancelled before its inputs ended: %w", context.Canceled)
)

func (p *pipeline) run(ctx context.Context, c *client.Client, spec job.Spec, use func(*job.Result) bool) error {
	// A job that has been stopped stays open, and ends at once whatever is added. So the adding must stop.
	adding, stopAdding := context.WithCancelCause(ctx)
	defer stopAdding(nil)
	began, deadline, wanted := time.Now(), spec.Deadline, true
	if deadline > 0 {
		defer time.AfterFunc(deadline, func() { stopAdding(errPastDeadline) }).Stop()
	}
	for first := 0; wanted; first += p.perJob {
		tasks := p.next(adding, p.perJob)
		if len(tasks) == 0 {
			return cmp.Or(ctx.Err(), p.ending(adding))
		}
		if deadline > 0 {
			spec.Deadline = max(1, deadline-time.Since(began))
		}
		open, err := c.Open(ctx, spec, p.files.options(client.Options{}))
		if err != nil {
			return err
		}
		spec.WaitForWorkers = true // for the next job: a worker may be restarting just then
		added := make(chan error, 1)
		go func() { added <- p.add(adding, open, tasks) }()
		err = open.Each(ctx, func(r *job.Result) bool {
			if r.Fault != nil && r.Fault.Code == job.FaultCancelled {
				stopAdding(errJobCancelled)
			}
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

// ending is why next had no task.
func (p *pipeline) ending(ctx context.Context) error {
	if p.exhausted {
		return p.inputErr
	}
	return context.Cause(ctx)
}

func (p *pipeline) add(ctx context.Context, open *client.Job, tasks []job.Task) error {
	defer open.Seal()
	for left := p.perJob; len(tasks) > 0; tasks = p.next(ctx, left) {
		if err := open.Add(ctx, tasks); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if left -= len(tasks); left == 0 {
			break
		}
	}
	return nil
}
