package worker

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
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
func (r *runner) evictIfInterrupted(t work) {
	soon, cancel := context.WithTimeout(t.ctx, signalSpread)
	defer cancel()
	_ = r.node.Await(soon, func() bool { return soon.Err() != nil || r.core.Status().Draining }) // the step looks again
	r.node.Step(func(proto.Time) {
		if r.core.Status().Draining {
			r.core.Evict(func(a *core.Attempt) bool { return a == t.Attempt }, r.out)
		}
	})
}
