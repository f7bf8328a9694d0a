package node

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestAWorkerWithNoLinkHasNotLeft(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	g := newGate()
	w := startWorker(t, s, WorkerConfig{Config: Config{Name: "busy"}, Slots: 1, Funcs: g.funcs()})
	c := dial(t, s)
	submit(t, c, job.Spec{}, repeat(1, job.Task{Func: "gate"}))
	g.await(1)
	drained := must(c.Drain(t.Context(), "busy"))(t)[0]
	hasLeft := func() bool { return must(c.HasLeft(t.Context(), drained))(t) }

	// Taking the link from the scheduler's sight holds the moment before it is opened anew.
	var hidden *peer
	s.step(func(proto.Time) { hidden = s.peers.To(w.id); s.peers.Close(w.id, hidden, false) })
	if listed := must(c.Workers(t.Context()))(t); len(listed) != 0 || hasLeft() {
		t.Errorf("the census is %v, or the worker is said to have left", listed)
	}
	s.step(func(proto.Time) { s.register(hidden) })
	if hasLeft() {
		t.Error("a linked worker is said to have left")
	}

	close(g.open)
	<-w.Left()
	<-s.when(func() bool { return s.peers.To(w.id) == nil })
	if !hasLeft() {
		t.Error("a worker that has stopped is said to run")
	}
	drained.Addr = startWorker(t, s, WorkerConfig{Slots: 1}).addr
	if !hasLeft() {
		t.Error("another worker at its address is taken for it")
	}
}

func TestAWorkerOutOfReachHasNotLeft(t *testing.T) {
	c := dial(t, startScheduler(t, SchedulerConfig{}))
	broken := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer broken.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for range 2 { // the second call shows that the first settled nothing
			if conn, err := broken.Accept(); err == nil {
				_, _ = io.WriteString(conn, "garbage\r\n\r\n")
				_ = conn.Close()
			}
		}
	}()
	if left, err := c.HasLeft(ctx, job.Worker{Boot: 1, Addr: broken.Addr().String()}); left || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v and %v", left, err)
	}
}
