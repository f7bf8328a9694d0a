package worker

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

func TestAnIdleWorkerStaysForItsValuesAndThenLeaves(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	j := Must(s.Client().Open(t.Context(), job.Spec{WaitForWorkers: true, AtMostOnce: true}, client.Options{}))(t)
	Must(0, j.Add(t.Context(), []job.Task{maker("kept")}))(t)
	var w *Worker
	for w == nil { // on a slow machine one may leave before the task has come
		w = startWorker(t, s, Config{Slots: 1, Funcs: valueFuncs(), IdleTimeout: 50 * time.Millisecond})
		select {
		case <-w.Left():
			w = nil
		case <-w.Node.When(func() bool { return w.supplies.values.pinned > 0 }):
		}
	}
	Must(j.Next(t.Context()))(t)
	w.Node.Step(func(time.Duration) { w.supplies.values.unlink(s.Node.ID) }) // as after a new link, when only the owner knows of it
	select {
	case <-w.Left():
		t.Fatal("it has left with the value")
	case <-w.Node.When(func() bool { return w.departure.reliedOn >= 2 }):
	}
	j.Seal()
	<-w.Left()
}

// The scheduler is held up, with a job waiting for it, until the worker is about to go. So it sends the task before it hears of that.
func TestATaskThatCrossesAWorkersLeavingIsNotLost(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 1})
	for range 5 {
		w := startWorker(t, s, Config{Slots: 64})
		j := Must(s.Client().Open(t.Context(), job.Spec{AtMostOnce: true}, client.Options{}))(t)
		done := make(chan error, 2)
		s.Node.Step(func(time.Duration) {
			go func() { done <- j.Add(t.Context(), Repeat(1, job.Task{Func: "noop"})) }()
			time.Sleep(20 * time.Millisecond) // this only makes the crossing likely; the task must succeed in any order
			go func() { done <- w.Shutdown(t.Context()) }()
			<-w.Node.When(func() bool { return w.departure.round > 0 || w.Node.Closed() })
		})
		Must(0, errors.Join(<-done, <-done))(t)
		j.Seal()
		if r := Succeed(t, j, 1)[0]; r.Attempt != 1 {
			t.Fatalf("got %+v", r)
		}
	}
}

func TestAWorkerThatCannotJoinGivesUp(t *testing.T) {
	t.Parallel()
	mute := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer mute.Close()
	for _, cfg := range []Config{{TimeLimit: 50 * time.Millisecond}, {IdleTimeout: time.Hour, JoinTimeout: 50 * time.Millisecond}} {
		cfg.Config = daemon.Config{Token: Token, Join: []string{mute.Addr().String()}}
		if _, err := Start(t.Context(), cfg); !errors.Is(err, job.Unavailable) || !strings.Contains(err.Error(), "gave up after") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheTimeLimitStopsATaskWithoutBlame(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	funcs := map[string]Func{"slow at first": withTask(func(ctx context.Context, task *Task, _ string) error {
		if task.Attempt == 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	})}
	j := Submit(t, s.Client(), job.Spec{WaitForWorkers: true}, Repeat(1, job.Task{Func: "slow at first"}))
	long := Submit(t, s.Client(), job.Spec{WaitForWorkers: true, Estimate: time.Hour, Priority: 1}, Repeat(1, job.Task{Func: "noop"}))
	for limit, ran := time.Second, false; !ran; limit *= 2 { // on a slow machine the time may be up before the task has come
		w, err := Start(t.Context(), Config{Config: daemon.Config{Token: Token, Join: []string{s.Addr()}}, Slots: 1, Funcs: map[string]Func{
			"slow at first": funcs["slow at first"], "noop": StockFuncs()["noop"],
		}, TimeLimit: limit})
		if err == nil {
			started := w.Node.When(func() bool { return w.core.Running() > 0 })
			<-w.Left()
			select {
			case <-started:
				ran = true
			default:
			}
		}
	}
	lasting := startWorker(t, s, Config{Slots: 1, Funcs: funcs})
	if r := Succeed(t, j, 1)[0]; r.Attempt != 2 {
		t.Errorf("got %+v", r)
	}
	if r := Succeed(t, long, 1)[0]; r.Attempt != 1 || r.Worker != lasting.Name() {
		t.Errorf("the task of an hour: %+v", r)
	}
}
