package harrier

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

// Mapped is the outcome of one call under [Map].
type Mapped[Out any] struct {
	// Index is the place of the call's input.
	Index int
	Value Out
	// Err is a [*TaskError] if the task did not succeed, or says why its output is not an Out.
	Err error
}

// MapOption changes how [Map] works.
type MapOption struct{ apply func(*JobSpec) }

// WithJob gives Map's job the settings of spec, whose Tasks must be empty.
func WithJob(spec JobSpec) MapOption {
	return MapOption{func(s *JobSpec) { *s = spec }}
}

// Map calls f on each input, as one job that is named after f, and yields the outcomes in order
// of completion. An error is the last thing yielded. The job starts when the loop does, and is
// cancelled if the loop is left, ctx ends or the program dies, unless it has a Key or is Durable.
func Map[In, Out any](ctx context.Context, c *Client, f *Func[In, Out], inputs []In, options ...MapOption) iter.Seq2[Mapped[Out], error] {
	return func(yield func(Mapped[Out], error) bool) {
		if len(inputs) == 0 {
			return
		}
		feed, err := f.submit(ctx, c, inputs, options)
		if err == nil {
			err = feed.Each(ctx, func(r *job.Result) bool { return yield(f.outcome(r), nil) })
		}
		if err != nil {
			yield(Mapped[Out]{}, err)
		}
	}
}

func (f *Func[In, Out]) submit(ctx context.Context, c *Client, inputs []In, options []MapOption) (*client.Job, error) {
	var spec JobSpec
	for _, option := range options {
		if option.apply != nil {
			option.apply(&spec)
		}
	}
	if len(spec.Tasks) > 0 {
		return nil, job.Errorf(job.Invalid, "job: tasks: Map makes them from its inputs; leave them out of WithJob")
	}
	spec.Name = cmp.Or(spec.Name, f.name)
	settings, err := spec.settings()
	if err != nil {
		return nil, err
	}
	tasks := make([]job.Task, len(inputs))
	for i, in := range inputs {
		input, err := f.encode(in)
		if err != nil {
			return nil, job.Errorf(job.Invalid, "job: inputs[%d] cannot be encoded: %v", i, err)
		}
		tasks[i] = job.Task{Func: f.name, Input: input}
	}
	return c.link.Submit(ctx, settings, tasks, client.Options{Attached: true})
}

func (f *Func[In, Out]) outcome(r *job.Result) Mapped[Out] {
	if r.State != job.Succeeded {
		failure := new(TaskError)
		failure.Result.set(r)
		return Mapped[Out]{Index: r.Index, Err: failure}
	}
	value, err := f.decode(r.Output)
	if err != nil {
		err = fmt.Errorf("task %d: the output of %s on %s cannot be decoded: %w", r.Index, f.name, r.Worker, err)
	}
	return Mapped[Out]{Index: r.Index, Value: value, Err: err}
}
