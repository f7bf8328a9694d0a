package node

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/proc"
)

// signalSpread is how much later than its commands a worker may get a signal that is sent to all.
const signalSpread = 500 * time.Millisecond

// diedOfSIGTERM includes a shell, or any program that catches the signal and exits as a shell would.
func diedOfSIGTERM(exit proc.Exit, err error) bool {
	return errors.Is(err, proc.ErrShepherdKilled) || exit.Signal == int(syscall.SIGTERM) || exit.Code == 128+int(syscall.SIGTERM)
}

// evictIfInterrupted gives up a command that was terminated together with its worker, as by Slurm's
// preemption. That is not the task's failure, so it runs elsewhere.
func (w *Worker) evictIfInterrupted(t work) {
	soon, cancel := context.WithTimeout(t.ctx, signalSpread)
	defer cancel()
	w.await(soon, func() bool { return soon.Err() != nil || w.core.Status().Draining })
	w.step(func(proto.Time) {
		if w.core.Status().Draining {
			w.core.Evict(func(a *worker.Attempt) bool { return a == t.Attempt }, &w.out)
		}
	})
}

// evictAll stops what still runs when the drain's time is up. Commands get their TERM and the time
// to act on it, and their schedulers start them elsewhere only afterwards.
func (w *Worker) evictAll() {
	patience := stopGrace
	w.step(func(proto.Time) {
		w.core.Evict(func(*worker.Attempt) bool { return true }, &w.out)
		if slices.ContainsFunc(w.out.Kills, func(a *worker.Attempt) bool { return a.Task.Command != nil }) {
			patience = proto.StopTimeout
		}
	})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	w.await(ctx, func() bool { return w.core.Running() == 0 })
}
