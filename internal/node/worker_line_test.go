package node

import (
	"context"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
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
	s := startScheduler(t, SchedulerConfig{})
	// The pauses between so many tries come to more than the timeout.
	startWorker(t, s, WorkerConfig{Slots: 1, Funcs: scarce(7, func(context.Context, []byte) ([]byte, error) { return nil, nil })})
	if r := succeed(t, submit(t, s.Client(), job.Spec{Timeout: 100 * firstRetryPause}, []job.Task{{Func: "scarce"}}), 1); r[0].Attempt != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestTimeoutHoldsAfterAShortage(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	startWorker(t, s, WorkerConfig{Slots: 1, Funcs: scarce(2, func(ctx context.Context, _ []byte) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})})
	r := collect(t, submit(t, s.Client(), job.Spec{Timeout: 20 * time.Millisecond}, []job.Task{{Func: "scarce"}}))
	if r[0].State != job.TimedOut || r[0].Fault.Message != "it ran past its timeout of 20ms" {
		t.Errorf("got %+v, %+v", r[0], r[0].Fault)
	}
}

func TestCancelledTasksLeaveTheLine(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{Settings: Settings{Reserve: new(0.0)}})
	w := startWorker(t, s, WorkerConfig{Slots: 3, Funcs: scarce(1<<30, nil)})
	j := submit(t, s.Client(), job.Spec{}, repeat(3, job.Task{Func: "scarce"}))
	<-w.when(func() bool { return w.line.length >= 2 })
	if err := j.Cancel(t.Context()); err != nil {
		t.Fatal(err)
	}
	<-w.when(func() bool { return w.core.Running() == 0 && w.line.length == 0 })
	succeed(t, submit(t, s.Client(), job.Spec{}, []job.Task{{Command: &job.Command{Args: []string{"true"}}}}), 1)
}
