package worker

import (
	"context"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/proc"
)

// scarce is a function that meets a shortage on its first calls, as an executor does that cannot start a process.
func scarce(refusals int32, then Func) map[string]Func {
	var calls atomic.Int32
	return map[string]Func{"scarce": func(ctx context.Context, input []byte) ([]byte, error) {
		if calls.Add(1) <= refusals {
			return nil, fmt.Errorf("executor scarce: %w", proc.OrShortage(syscall.EMFILE))
		}
		return then(ctx, input)
	}}
}

func TestShortageCostsNeitherAnAttemptNorTheTimeout(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	// The pauses between so many tries come to more than the timeout.
	startWorker(t, s, Config{Slots: 1, Funcs: scarce(7, func(context.Context, []byte) ([]byte, error) { return nil, nil })})
	if r := Succeed(t, Submit(t, s.Client(), job.Spec{Timeout: 100 * retryPauses.First}, []job.Task{{Func: "scarce"}}), 1); r[0].Attempt != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestTimeoutHoldsAfterAShortage(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 1, Funcs: scarce(2, func(ctx context.Context, _ []byte) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})})
	r := Collect(t, Submit(t, s.Client(), job.Spec{Timeout: 20 * time.Millisecond}, []job.Task{{Func: "scarce"}}))
	if r[0].State != job.TimedOut || r[0].Fault.Message != "it ran past its timeout of 20ms" {
		t.Errorf("got %+v, %+v", r[0], r[0].Fault)
	}
}

func TestCancelledTasksLeaveTheLine(t *testing.T) {
	s := startScheduler(t, scheduler.Config{Settings: NoReserve})
	w := startWorker(t, s, Config{Slots: 3, Funcs: scarce(1<<30, nil)})
	j := Submit(t, s.Client(), job.Spec{}, Repeat(3, job.Task{Func: "scarce"}))
	<-w.Node.When(func() bool { return w.slots.runner.line.length >= 2 })
	if err := j.Cancel(t.Context()); err != nil {
		t.Fatal(err)
	}
	<-w.Node.When(func() bool { return w.core.Running() == 0 && w.slots.runner.line.length == 0 })
	Succeed(t, Submit(t, s.Client(), job.Spec{}, []job.Task{{Command: &job.Command{Args: []string{"true"}}}}), 1)
}
