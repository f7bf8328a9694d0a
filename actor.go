package harrier

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// ErrActorDied is the error of every unfinished and later call of an actor that has died or been closed. Its text says why.
var ErrActorDied = errors.New("the actor has died")

// ActorType is a named kind of object that lives on a worker: a [Handler] to that worker, and the thing to Start for a caller.
type ActorType[State, Init any] struct {
	constructor *Func[Init, struct{}]
	options     []DefineOption
	methods     sync.Map // of a method's line to its worker.Func
}

// A task's input begins with a line that says what it calls.
const constructorLine = "new\n"

func methodLine(name string) string { return strconv.Quote(name) + "\n" }

// DefineActor names a constructor. Its input, and those of the methods with their outputs, travel as in [Define].
// Its context ends when it returns. If the State is an [io.Closer], that is closed when the actor has ended.
// A program that only calls such actors may pass nil for the constructor and the methods.
func DefineActor[State, Init any](name string, construct func(context.Context, Init) (State, error), options ...DefineOption) *ActorType[State, Init] {
	t := &ActorType[State, Init]{options: options}
	t.constructor = Define(name, func(ctx context.Context, init Init) (none struct{}, _ error) {
		state, err := construct(ctx, init)
		if err == nil {
			task, _ := worker.TaskOf(ctx)
			task.Slot.Keep(t, &state, func() { closeState(state) })
		}
		return none, err
	}, append(options[:len(options):len(options)], DefineOption{withoutOutput})...)
	if construct == nil {
		t.constructor.call = nil
	}
	return t
}

// withoutOutput spares a codec the constructor's empty output, for which it may have no form.
func withoutOutput(c *codec) {
	marshal := c.marshal
	c.marshal = func(value any) ([]byte, error) {
		if _, empty := value.(struct{}); empty {
			return nil, nil
		}
		return marshal(value)
	}
}

// closeState has nobody to tell of an error, and a panic must not end the worker.
func closeState(state any) {
	defer func() { _ = recover() }()
	if closer, ok := state.(io.Closer); ok {
		_ = closer.Close()
	}
}

func (t *ActorType[State, Init]) served() (string, worker.Func) {
	if t == nil || t.constructor.call == nil {
		return "", nil
	}
	return t.constructor.name, t.serve
}

func (t *ActorType[State, Init]) serve(ctx context.Context, input []byte) ([]byte, error) {
	name, end := t.constructor.name, bytes.IndexByte(input, '\n')+1
	line, input := string(input[:end]), input[end:]
	task, _ := worker.TaskOf(ctx)
	if task.Slot == nil || (line == constructorLine) != (task.Slot.Value(t) == nil) {
		return nil, Permanent(fmt.Errorf("%s is an actor; Start one, and call its methods", name))
	}
	if line == constructorLine {
		return t.constructor.call(ctx, input)
	}
	method, known := t.methods.Load(line)
	if !known {
		return nil, Permanent(fmt.Errorf("on worker %s, %s has no method %.100s; give it one with DefineMethod", task.Worker, name, line[:max(0, end-1)]))
	}
	return method.(worker.Func)(ctx, input)
}

// Actor is an object that keeps its state in one slot of one worker, and takes calls there one at a time. It is never moved
// or started afresh, and no call runs twice. It is safe for concurrent use, and must be closed. It also ends with its program.
type Actor[State any] struct{ calls *actorCalls }

// Start takes a slot, and returns once the constructor has. ctx limits only that, and its error then says why there was no slot.
// A failing constructor gives a [*TaskError].
//
// spec has no Tasks. It says where the actor runs and what it holds, and its Timeout limits each call. What would move or repeat
// a call, such as Retries, is refused.
func (t *ActorType[State, Init]) Start(ctx context.Context, c *Client, init Init, spec JobSpec) (*Actor[State], error) {
	task, err := taskWithLine(t.constructor, constructorLine, init)
	if err != nil {
		return nil, err
	}
	calls, err := startActor(ctx, c, spec, task)
	if err != nil {
		return nil, err
	}
	a := &Actor[State]{calls}
	runtime.AddCleanup(a, func(calls *actorCalls) { calls.die(errActorClosed) }, calls)
	return a, nil
}

func taskWithLine[In, Out any](f *Func[In, Out], line string, in In) (job.Task, error) {
	task, err := f.Task(in)
	return job.Task{Func: f.name, Input: append([]byte(line), task.Input...)}, err
}

// ID names the actor's job, whose tasks are its constructor and its calls.
func (a *Actor[State]) ID() string { return a.calls.open.Job().ID() }

// Close ends the actor, and frees its slot. Calls that have not ended are cancelled.
func (a *Actor[State]) Close() error {
	a.calls.close()
	return nil
}

// Method is something that the actors of one type can be asked to do.
type Method[State, In, Out any] struct {
	line string
	f    *Func[In, Out]
}

// DefineMethod gives an actor's type a method, such as (*Counter).Add. An error or a panic in it fails only that call.
func DefineMethod[State, Init, In, Out any](t *ActorType[State, Init], name string, fn func(State, context.Context, In) (Out, error)) *Method[State, In, Out] {
	m := &Method[State, In, Out]{methodLine(name), Define(t.constructor.name, func(ctx context.Context, in In) (Out, error) {
		task, _ := worker.TaskOf(ctx)
		return fn(*task.Slot.Value(t).(*State), ctx, in)
	}, t.options...)}
	if fn == nil {
		return m
	}
	if _, taken := t.methods.LoadOrStore(m.line, m.f.call); taken {
		t.methods.Store(m.line, worker.Func(func(context.Context, []byte) ([]byte, error) {
			return nil, Permanent(fmt.Errorf("two methods of %s are named %q; rename one", t.constructor.name, name))
		}))
	}
	return m
}

// Call runs the method after the actor's earlier calls, and waits for it. The method's own failure is a [*TaskError].
// If ctx ends first, the call is cancelled: it does not start, or its context ends.
func (m *Method[State, In, Out]) Call(ctx context.Context, a *Actor[State], in In) (out Out, _ error) {
	call, err := m.send(ctx, a, in)
	if err != nil {
		return out, err
	}
	if out, err = m.wait(ctx, a, call); err != nil && ctx.Err() != nil {
		a.calls.cancel(call)
	}
	return out, err
}

// Send is Call that returns once the call has its place in the actor's order. Wait gives its outcome, any number of times,
// and cancels nothing.
func (m *Method[State, In, Out]) Send(ctx context.Context, a *Actor[State], in In) (wait func(context.Context) (Out, error), _ error) {
	call, err := m.send(ctx, a, in)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (Out, error) { return m.wait(ctx, a, call) }, nil
}

func (m *Method[State, In, Out]) send(ctx context.Context, a *Actor[State], in In) (*actorCall, error) {
	task, err := taskWithLine(m.f, m.line, in)
	if err != nil {
		return nil, err
	}
	return a.calls.send(ctx, task)
}

func (m *Method[State, In, Out]) wait(ctx context.Context, a *Actor[State], call *actorCall) (out Out, _ error) {
	defer runtime.KeepAlive(a)
	if err := a.calls.wait(ctx, call); err != nil {
		return out, err
	}
	return m.f.Value(call.result)
}
