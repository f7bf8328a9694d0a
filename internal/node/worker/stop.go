package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
)

// stopGrace is how long functions have to notice that their worker has stopped.
const stopGrace = 200 * time.Millisecond

// Shutdown starts no more tasks and waits for those that run. When the context ends first, it
// stops them and returns the context's error; their schedulers run them elsewhere.
func (w *Worker) Shutdown(ctx context.Context) (err error) {
	w.Node.SetReady(false)
	idle, drained := false, func() bool { return w.core.Drained() && w.uploads.idle() }
	w.Node.Step(func(now proto.Time) {
		w.core.Drain(now, &w.out)
		idle = drained()
	})
	if !idle {
		err = w.Node.Await(ctx, drained)
	}
	if errors.Is(err, context.DeadlineExceeded) { // whoever cancels wants it to stop at once
		w.evictAll()
	}
	if ctx.Err() == nil {
		w.askOwners(ctx) // a task that is on its way is handed back, and not lost
	}
	w.Node.AwaitDelivery(ctx)
	w.Close()
	return err
}

// evictAll stops what still runs when the drain's time is up. Commands get their TERM and the time
// to act on it, and their schedulers start them elsewhere only afterwards.
func (w *Worker) evictAll() {
	grace := stopGrace
	w.Node.Step(func(proto.Time) {
		w.core.Evict(func(*core.Attempt) bool { return true }, &w.out)
		if !w.uploads.idle() || slices.ContainsFunc(w.out.Kills, func(a *core.Attempt) bool { return a.Task.Command != nil }) {
			grace = proto.StopTimeout
		}
	})
	w.awaitAttempts(grace)
}

// awaitAttempts gives the attempts that have been stopped some time to end, and their output to arrive.
func (w *Worker) awaitAttempts(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = w.Node.Await(ctx, func() bool { return w.core.Running() == 0 && w.uploads.idle() }) // one that ignores its context is left behind
}

// Close stops the worker at once. It ends the links first, which keeps the attempts that it cancels
// from being reported as failures.
func (w *Worker) Close() {
	w.closed.Do(func() {
		w.Member.Stop()
		w.Node.Step(func(proto.Time) {
			w.core.Abandon(&w.out)
			w.chunkers.abandon() // an attempt that was killed earlier would wait for its reader
		})
		w.slots.runner.processes.Close()
		w.slots.runner.desk.Close()
		w.awaitAttempts(stopGrace)
		w.slots.retire()
		w.supplies.shared.close()
		if w.teardown != nil {
			w.teardown()
		}
	})
}
