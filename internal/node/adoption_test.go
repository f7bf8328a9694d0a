package node

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
	"testing"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// resetLink breaks the link to a worker, and waits for the next one.
func resetLink(s *Scheduler, w *Worker, meanwhile func()) {
	var old *peer
	<-s.when(func() bool { return s.peers.To(w.id) != nil })
	s.step(func(proto.Time) { // holding the lock keeps the scheduler from dialling
		old = s.peers.To(w.id)
		old.Abort(io.ErrUnexpectedEOF)
		meanwhile()
	})
	<-s.when(func() bool { return s.peers.To(w.id) != nil && s.peers.To(w.id) != old })
}

func TestAttemptsOutliveTheirLink(t *testing.T) {
	s, g := startScheduler(t, SchedulerConfig{}), newGate()
	w := startWorker(t, s, WorkerConfig{Slots: 2, Funcs: g.funcs()})
	j := submit(t, s.Client(), job.Spec{AtMostOnce: true}, repeat(2, job.Task{Func: "gate"}))
	g.await(2)
	resetLink(s, w, func() {
		<-w.when(func() bool { return w.core.Awaits(s.id) })
		g.open <- struct{}{} // one ends while there is no link
		<-w.when(func() bool { return w.core.Running() == 1 })
	})
	close(g.open)
	for _, r := range succeed(t, j, 2) {
		if r.Attempt != 1 {
			t.Errorf("task %d took %d attempts", r.Index, r.Attempt)
		}
	}
	<-w.when(w.core.Drained)
}

func TestAttemptCancelledWhileItsLinkWasDownIsStopped(t *testing.T) {
	s, g := startScheduler(t, SchedulerConfig{}), newGate()
	w := startWorker(t, s, WorkerConfig{Slots: 1, Funcs: g.funcs()})
	j := submit(t, s.Client(), job.Spec{}, repeat(1, job.Task{Func: "gate"}))
	g.await(1)
	resetLink(s, w, func() { s.core.Cancel(0, s.store.records[1].job, &s.out) })
	<-w.when(w.core.Drained)
	if results := collect(t, j); len(results) != 1 || results[0].State != job.Cancelled {
		t.Errorf("got %+v", results)
	}
}

func TestOutputIsWholeAcrossDroppedLinks(t *testing.T) {
	const lines, resets = 1_000_000, 5
	s := startScheduler(t, SchedulerConfig{})
	w := startWorker(t, s, WorkerConfig{Slots: 1})
	var got, want bytes.Buffer
	var left atomic.Int32
	left.Store(resets)
	chunks := 0
	j := must(dial(t, s).Submit(t.Context(), job.Spec{}, repeat(1, job.Task{Command: &job.Command{Args: []string{"seq", "-f", "%.0f", fmt.Sprint(lines)}}}),
		client.Options{OnOutput: func(_, _ int, _ job.Stream, data []byte) {
			got.Write(data)
			if chunks++; chunks%10 == 0 && left.Add(-1) >= 0 { // with this one and others not acknowledged
				resetLink(s, w, func() {})
			}
		}}))(t)
	result := succeed(t, j, 1)[0]
	for line := range lines {
		fmt.Fprintln(&want, line+1)
	}
	if !bytes.Equal(got.Bytes(), want.Bytes()) || !bytes.HasPrefix(want.Bytes(), result.Process.Stdout) || result.Attempt != 1 || left.Load() > 0 {
		t.Errorf("got %d bytes of %d in attempt %d, with %d resets left", got.Len(), want.Len(), result.Attempt, left.Load())
	}
}
