package node

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/proc"
)

// signalSpread is how much later than its commands a worker may get a signal that is sent to all.
const signalSpread = 500 * time.Millisecond

// diedOfSIGTERM includes a shell, or any program that catches the signal and exits as a shell would.
func diedOfSIGTERM(exit proc.Exit, err error) bool {
	return errors.Is(err, proc.ErrShepherdKilled) || exit.Signal == int(syscall.SIGTERM) || exit.Code == 128+int(syscall.SIGTERM)
}

// holdIfInterrupted keeps back the end of a command that was terminated together with its worker,
// as by Slurm's preemption. That is not the task's failure: it runs elsewhere once the worker has left.
func (w *Worker) holdIfInterrupted(attempt context.Context) {
	soon, cancel := context.WithTimeout(attempt, signalSpread)
	defer cancel()
	w.await(soon, func() bool { return soon.Err() != nil || w.core.Status().Draining })
	draining := false
	w.step(func(core.Time) { draining = w.core.Status().Draining })
	if draining {
		w.step(func(core.Time) { w.interrupted++ })
		<-attempt.Done()
		w.step(func(core.Time) { w.interrupted-- })
	}
}

// drained reports whether the worker has nothing left to wait for.
func (w *Worker) drained() bool { return w.core.DrainedBut(w.interrupted) }
