package harrier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
)

// explainTimeout limits the question why an actor has no slot, which is put after the caller's own context has ended.
const explainTimeout = time.Second

var errActorClosed = errors.New("it was closed")

// actorCalls is a caller's end of an actor: a lease of one slot, whose tasks are the calls.
type actorCalls struct {
	link *client.Client
	open *client.OpenJob

	life    context.Context // its cause is the error of the calls that are left at the actor's death
	end     context.CancelCauseFunc
	running sync.WaitGroup

	sending sync.Mutex
	sent    int

	mu         sync.Mutex
	unfinished map[int]*actorCall
}

type actorCall struct {
	index  int
	done   chan struct{} // closed once it has its result
	result Result
}

func startActor(ctx context.Context, c *Client, spec JobSpec, constructor job.Task) (*actorCalls, error) {
	if len(spec.Tasks) > 0 {
		return nil, job.Errorf(job.Invalid, "job: an actor's tasks are its calls; leave Tasks out")
	}
	settings, files, err := spec.settings(ctx, true)
	if err != nil {
		return nil, err
	}
	settings.Name = cmp.Or(settings.Name, "actor "+constructor.Func)
	settings.Lease, settings.AtMostOnce = &job.Lease{Slots: 1, Func: constructor.Func}, true
	open, err := c.link.OpenGrowing(ctx, settings, files.options(client.Options{}))
	if err != nil {
		return nil, err
	}
	a := &actorCalls{link: c.link, open: open, unfinished: map[int]*actorCall{}}
	a.life, a.end = context.WithCancelCause(nest.WithoutLending(context.Background()))
	a.running.Go(a.read)
	if err := a.construct(ctx, constructor); err != nil {
		a.close()
		return nil, fmt.Errorf("actor %s did not start: %w", constructor.Func, err)
	}
	return a, nil
}

func (a *actorCalls) construct(ctx context.Context, constructor job.Task) error {
	call, err := a.send(ctx, constructor)
	if err == nil {
		err = a.wait(ctx, call)
	}
	if err == nil {
		return call.result.Err()
	}
	asking, cancel := context.WithTimeout(a.life, explainTimeout)
	defer cancel()
	if state, _ := a.link.WatchLease(asking, a.open.Job().ID(), 0); state.Waiting != "" {
		return fmt.Errorf("%w while it waited for a slot: %s", err, state.Waiting)
	}
	return err
}

// send notes a call before it is added, since its result may beat the answer.
func (a *actorCalls) send(ctx context.Context, task job.Task) (*actorCall, error) {
	a.sending.Lock()
	defer a.sending.Unlock()
	if err := cmp.Or(context.Cause(a.life), ctx.Err()); err != nil {
		return nil, err
	}
	call := &actorCall{index: a.sent, done: make(chan struct{})}
	a.mu.Lock()
	a.unfinished[call.index] = call
	a.mu.Unlock()
	switch _, err := a.open.Add(a.life, []job.Task{task}); {
	case err == nil:
		a.sent++
		return call, nil
	case errors.Is(err, job.TooLarge), errors.Is(err, job.Overloaded): // the next call takes its index
		return nil, err
	default:
		a.die(err)
		return nil, context.Cause(a.life)
	}
}

// wait returns nil once the call has its result.
func (a *actorCalls) wait(ctx context.Context, call *actorCall) error {
	defer a.link.LendSlot(ctx)()
	select {
	case <-call.done:
	case <-a.life.Done():
	case <-ctx.Done():
	}
	select {
	case <-call.done:
		return nil
	default:
		return cmp.Or(context.Cause(a.life), ctx.Err())
	}
}

// cancel does not hold up a caller whose context has ended.
func (a *actorCalls) cancel(call *actorCall) {
	go func() { _ = a.open.Job().CancelTask(a.life, call.index) }() // an error means that the call or the actor has ended
}

// read hands out the results until the actor dies.
func (a *actorCalls) read() {
	var death error
	err := a.open.Each(a.life, false, func(o *client.Outcome) bool {
		if f := o.Fault; f != nil && (f.Code == job.FaultLost || f.Code == job.FaultCancelled || f.Code == job.FaultDeadline) {
			death = errors.New(f.Message)
			return false
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if call := a.unfinished[o.Index]; call != nil {
			delete(a.unfinished, o.Index)
			call.result.set(&o.Result)
			close(call.done)
		}
		return true
	})
	a.die(cmp.Or(death, err, errors.New("its job was cancelled, or has passed its deadline")))
}

// die keeps the first cause.
func (a *actorCalls) die(cause error) {
	a.end(fmt.Errorf("%w: %w", ErrActorDied, cause))
	a.open.Close()
}

func (a *actorCalls) close() {
	a.die(errActorClosed)
	a.running.Wait()
}
