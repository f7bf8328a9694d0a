package worker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"testing"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

// resetLink breaks the link to a worker, and waits for the next one.
func resetLink(s *scheduler.Scheduler, w *Worker, meanwhile func()) {
	var old *daemon.Peer
	<-s.Node.When(func() bool { return s.Node.Linked(w.Node.ID) })
	s.Node.Step(func(proto.Time) { // holding the lock keeps the scheduler from dialling
		old = s.Node.Links.To(w.Node.ID)
		old.Abort(io.ErrUnexpectedEOF)
		meanwhile()
	})
	<-s.Node.When(func() bool { return s.Node.Linked(w.Node.ID) && s.Node.Links.To(w.Node.ID) != old })
}

func TestAttemptsOutliveTheirLink(t *testing.T) {
	s, g := startScheduler(t, scheduler.Config{}), newGate()
	w := startWorker(t, s, Config{Slots: 2, Funcs: g.Funcs()})
	j := Submit(t, s.Client(), job.Spec{AtMostOnce: true}, Repeat(2, job.Task{Func: "gate"}))
	g.Await(2)
	resetLink(s, w, func() {
		<-w.Node.When(func() bool { return w.core.Awaits(s.Node.ID) })
		g.Open <- struct{}{} // one ends while there is no link
		<-w.Node.When(func() bool { return w.core.Running() == 1 })
	})
	close(g.Open)
	for _, r := range Succeed(t, j, 2) {
		if r.Attempt != 1 {
			t.Errorf("task %d took %d attempts", r.Index, r.Attempt)
		}
	}
	<-w.Node.When(w.core.Drained)
}

func TestAttemptCancelledWhileItsLinkWasDownIsStopped(t *testing.T) {
	s, g := startScheduler(t, scheduler.Config{}), newGate()
	w := startWorker(t, s, Config{Slots: 1, Funcs: g.Funcs()})
	j := Submit(t, s.Client(), job.Spec{}, Repeat(1, job.Task{Func: "gate"}))
	g.Await(1)
	w.Node.Step(func(proto.Time) { // holding the lock keeps the worker from taking the next link
		unlinked := s.Node.When(func() bool { return !s.Node.Linked(w.Node.ID) })
		w.Node.Links.To(s.Node.ID).Abort(io.ErrUnexpectedEOF)
		<-unlinked
		Must(0, j.Cancel(t.Context()))(t)
	})
	<-w.Node.When(w.core.Drained)
	if results := Collect(t, j); len(results) != 1 || results[0].State != job.Cancelled {
		t.Errorf("got %+v", results)
	}
}

func TestOutputIsWholeAcrossDroppedLinks(t *testing.T) {
	const lines, resets = 1_000_000, 5
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Slots: 1})
	var got, want bytes.Buffer
	var left atomic.Int32
	left.Store(resets)
	chunks := 0
	j := Must(Dial(t, s).Submit(t.Context(), job.Spec{}, Repeat(1, job.Task{Command: &job.Command{Args: []string{"seq", "-f", "%.0f", fmt.Sprint(lines)}}}),
		client.Options{OnOutput: func(_, _ int, _ job.Stream, data []byte) {
			got.Write(data)
			chunks++
			if chunks%10 == 0 && left.Load() > 0 { // with this one and others not acknowledged
				left.Add(-1)
				resetLink(s, w, func() {})
			}
		}}))(t)
	result := Succeed(t, j, 1)[0]
	for line := range lines {
		fmt.Fprintln(&want, line+1)
	}
	if !bytes.Equal(got.Bytes(), want.Bytes()) || !bytes.HasPrefix(want.Bytes(), result.Process.Stdout) || result.Attempt != 1 || left.Load() > 0 {
		t.Errorf("got %d bytes of %d in attempt %d, with %d resets left", got.Len(), want.Len(), result.Attempt, left.Load())
	}
}

func TestJobOfAStoppedSchedulerIsLost(t *testing.T) {
	stays := startScheduler(t, scheduler.Config{})
	goes := startScheduler(t, scheduler.Config{Config: daemon.Config{Join: []string{stays.Addr()}}})
	g := newGate()
	w := startWorker(t, stays, Config{Slots: 1, Funcs: g.Funcs()})
	j := Submit(t, goes.Client(), job.Spec{}, Repeat(1, job.Task{Func: "gate"}))
	follower := Must(Dial(t, goes).Follow(t.Context(), j.ID(), 0))(t)
	g.Await(1)
	goes.Close()
	if _, err := follower.Next(t.Context()); !errors.Is(err, job.JobLost) {
		t.Errorf("its reader got %v", err)
	}
	if _, err := stays.Client().Status(t.Context(), j.ID()); !errors.Is(err, job.JobLost) {
		t.Errorf("the other scheduler says %v", err)
	}
	<-w.Node.When(w.core.Drained)
}

func TestSharedDataIsDroppedWhenItsJobEndsUnderALaterLeader(t *testing.T) {
	front, g := startScheduler(t, scheduler.Config{}), newGate()
	w := startWorker(t, front, Config{Slots: 1, Funcs: g.Funcs()})
	cfg := scheduler.Config{Config: daemon.Config{Join: []string{front.Addr()}}, Central: true, DataDir: t.TempDir()}
	central := startScheduler(t, cfg)
	j := Submit(t, Dial(t, front), job.Spec{Durable: true, WaitForWorkers: true, Shared: []byte("a table")}, Repeat(2, job.Task{Func: "gate"}))
	g.Await(1)
	central.Close()
	startScheduler(t, cfg)
	close(g.Open)
	Succeed(t, j, 2)
	<-w.Node.When(func() bool { return len(w.supplies.shared.byJob) == 0 })
}
