package harrier

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// Handler is a function that a worker can serve. Only [Define] and [DefineBytes] make one.
type Handler interface {
	served() (name string, call worker.Func)
}

// Func is a named function: a [Handler] to a worker, and the thing to call to [Map].
type Func[In, Out any] struct {
	name   string
	call   worker.Func // nil in a program that only calls the function
	encode func(In) ([]byte, error)
	decode func([]byte) (Out, error)
	refs   func(In) []Ref // nil if an In cannot hold any
}

// Name is what [TaskSpec.Func] calls the function.
func (f *Func[In, Out]) Name() string { return f.name }

// Task is a call of f for [Client.Submit] or an [OpenJob], where each task may have settings of its own.
// Its Needs are the Refs in the input's exported fields, at any depth.
func (f *Func[In, Out]) Task(in In) (TaskSpec, error) {
	input, err := f.encode(in)
	if err != nil {
		return TaskSpec{}, job.Errorf(job.Invalid, "job: the input of %s cannot be encoded: %v", f.name, err)
	}
	task := TaskSpec{Func: f.name, Input: input}
	if f.refs != nil {
		task.Needs = f.refs(in)
	}
	return task, nil
}

// Value is what a call of f returned. Its error is as [Mapped.Err].
func (f *Func[In, Out]) Value(r Result) (value Out, err error) {
	if err := r.Err(); err != nil {
		return value, err
	}
	return f.value(r.Index, r.Worker, r.Output)
}

func (f *Func[In, Out]) value(index int, worker string, output []byte) (Out, error) {
	value, err := f.decode(output)
	if err != nil {
		err = fmt.Errorf("task %d: the output of %s on %s cannot be decoded: %w", index, f.name, worker, err)
	}
	return value, err
}

func (f *Func[In, Out]) served() (string, worker.Func) {
	if f == nil {
		return "", nil
	}
	return f.name, f.call
}

// DefineOption changes how [Define] works.
type DefineOption struct{ apply func(*codec) }

type codec struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
	isJSON    bool
}

// WithCodec replaces JSON as the form of a function's input and output.
func WithCodec(marshal func(value any) ([]byte, error), unmarshal func(data []byte, pointer any) error) DefineOption {
	return DefineOption{func(c *codec) { *c = codec{marshal, unmarshal, false} }}
}

// Define names a function whose input and output travel as JSON, so their strings must be UTF-8.
// A task with no input gets the zero In. fn may run many times at once, and should return when its
// context ends; a panic fails only its task. A program that calls the function but does not serve
// it may pass a nil fn.
func Define[In, Out any](name string, fn func(context.Context, In) (Out, error), options ...DefineOption) *Func[In, Out] {
	c := codec{marshalJSON, json.Unmarshal, true}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&c)
		}
	}
	f := &Func[In, Out]{
		name:   name,
		encode: func(in In) ([]byte, error) { return c.marshal(in) },
		decode: func(data []byte) (Out, error) { return decode[Out](c, data) },
		refs:   refsIn[In](c.isJSON),
	}
	if fn == nil {
		return f
	}
	f.call = func(ctx context.Context, input []byte) ([]byte, error) {
		in, err := decode[In](c, input)
		if err != nil {
			return nil, Permanent(fmt.Errorf("the input does not fit %s: %w", name, err))
		}
		out, err := fn(ctx, in)
		if err != nil {
			return nil, err
		}
		output, err := c.marshal(out)
		if err != nil {
			return nil, Permanent(fmt.Errorf("the output of %s cannot be encoded: %w", name, err))
		}
		return output, nil
	}
	return f
}

func decode[T any](c codec, data []byte) (value T, err error) {
	if len(data) > 0 {
		err = c.unmarshal(data, &value)
	}
	return value, err
}

// DefineBytes is [Define] with no encoding. fn must not change its input, which a retry reads again.
func DefineBytes(name string, fn func(ctx context.Context, input []byte) ([]byte, error)) *Func[[]byte, []byte] {
	same := func(data []byte) ([]byte, error) { return data, nil }
	return &Func[[]byte, []byte]{name: name, call: fn, encode: same, decode: same}
}

// funcsOf is the stock functions, with handlers on top.
func funcsOf(handlers []Handler) (map[string]worker.Func, error) {
	funcs := worker.StockFuncs()
	taken := make(map[string]bool, len(handlers))
	for i, handler := range handlers {
		var name string
		var call worker.Func
		if handler != nil {
			name, call = handler.served()
		}
		switch {
		case name == "" || call == nil:
			return nil, job.Errorf(job.Invalid, "config: Funcs[%d] needs a name and a function; give both to Define", i)
		case taken[name]:
			return nil, job.Errorf(job.Invalid, "config: Funcs[%d]: two functions are named %q; rename one", i, name)
		}
		funcs[name], taken[name] = call, true
	}
	return funcs, nil
}

// RunningTask tells a function which attempt it is, and what it holds.
type RunningTask struct {
	// Job is the job's id.
	Job   string
	Index int
	// Attempt counts from 1.
	Attempt int
	Worker  string
	// Tenant is the job's, or "default".
	Tenant string
	// Resources is how much the task holds of each, with its slots, and with memory in bytes.
	// It is nil for a task that holds one slot and nothing else.
	Resources map[string]float64
	// Units is which units it holds of each named count, such as "gpu". A worker numbers them from 0.
	Units map[string][]int
	// GPUs names the GPUs among them as CUDA_VISIBLE_DEVICES would for a new process.
	GPUs []string
	// GangHosts is the address of each task's host, by Index, if the job is a gang.
	GangHosts []string
	// BootID is that of this run of the worker.
	BootID uint64
	// State is what the worker's Setup returned.
	State any
	// Shared is the job's shared data. All its tasks on this worker see the same bytes, and must not change them.
	Shared []byte
	// Dir is the task's own folder, which has the files that it was sent and takes those that it returns.
	// It is empty for a task with neither. The process's working directory is not changed.
	Dir string
}

// TaskInfo describes the task that a function's context belongs to. For any other context, it
// returns the zero value.
func TaskInfo(ctx context.Context) RunningTask {
	t, _ := worker.TaskOf(ctx)
	return RunningTask{
		Job: t.Job, Index: t.Index, Attempt: t.Attempt, Worker: t.Worker, Tenant: t.Tenant, GangHosts: t.Slot.GangHosts(),
		Resources: t.Resources, Units: t.Units, GPUs: t.GPUs, BootID: t.Boot, State: t.State, Shared: t.Shared, Dir: t.Dir,
	}
}
