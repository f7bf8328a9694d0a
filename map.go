package harrier

import (
	"cmp"
	"context"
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

// MapOption changes how [Map] and [MapSeq] work.
type MapOption struct{ apply func(*mapOptions) }

type mapOptions struct {
	spec   JobSpec
	window int
	perJob int // set only by tests
	files  *jobFiles
}

// WithJob gives Map's job the settings of spec, whose Tasks must be empty.
func WithJob(spec JobSpec) MapOption {
	return MapOption{func(o *mapOptions) { o.spec = spec }}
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
	spec, chosen, err := f.mapSettings(ctx, options)
	tasks := make([]job.Task, len(inputs))
	for i := 0; i < len(inputs) && err == nil; i++ {
		tasks[i], err = f.task(i, inputs[i])
	}
	if err != nil {
		return nil, err
	}
	return c.link.Submit(ctx, spec, tasks, chosen.files.options(client.Options{Attached: true}))
}

func (f *Func[In, Out]) mapSettings(ctx context.Context, options []MapOption) (spec job.Spec, chosen mapOptions, err error) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(&chosen)
		}
	}
	if len(chosen.spec.Tasks) > 0 {
		return spec, chosen, job.Errorf(job.Invalid, "job: tasks: Map makes them from its inputs; leave them out of WithJob")
	}
	if len(chosen.spec.Return) > 0 && chosen.spec.ReturnTo == "" {
		return spec, chosen, job.Errorf(job.Invalid, "job: return: Map gives no job to fetch the files from; name a folder for them in ReturnTo")
	}
	chosen.spec.Name = cmp.Or(chosen.spec.Name, f.name)
	spec, chosen.files, err = chosen.spec.settings(ctx, false)
	return spec, chosen, err
}

func (f *Func[In, Out]) task(index int, in In) (job.Task, error) {
	input, err := f.encode(in)
	if err != nil {
		return job.Task{}, job.Errorf(job.Invalid, "job: inputs[%d] cannot be encoded: %v", index, err)
	}
	if f.refs != nil {
		if refs := f.refs(in); len(refs) > 0 {
			return job.Task{}, job.Errorf(job.Invalid, "job: inputs[%d] refers to %v, but Map starts a job of its own, and a value is good only within its job; "+
				"start one job with Client.Open, and Add to it both the task that makes the value and those that read it", index, refs[0])
		}
	}
	return job.Task{Func: f.name, Input: input}, nil
}

func (f *Func[In, Out]) outcome(r *job.Result) Mapped[Out] {
	if len(r.Added) > 0 { // MapSeq's job is open too, so the worker has let it
		r.State, r.Output = job.Failed, nil
		r.Fault = &job.Fault{Code: job.FaultPermanent, Message: "it adds tasks, which only a task of an open job can; start its job with Client.Open"}
	}
	if r.State != job.Succeeded {
		failure := new(TaskError)
		failure.Result.set(r)
		return Mapped[Out]{Index: r.Index, Err: failure}
	}
	value, err := f.value(r.Index, r.Worker, r.Output)
	return Mapped[Out]{Index: r.Index, Value: value, Err: err}
}
