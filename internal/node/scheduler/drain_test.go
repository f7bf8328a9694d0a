package scheduler

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func TestAWorkerWithNoLinkHasNotLeft(t *testing.T) {
	s := startScheduler(t, Config{})
	g := newGate()
	w := startWorker(t, s, worker.Config{Config: daemon.Config{Name: "busy"}, Slots: 1, Funcs: g.Funcs()})
	c := Dial(t, s)
	Submit(t, c, job.Spec{}, Repeat(1, job.Task{Func: "gate"}))
	g.Await(1)
	drained := Must(c.Drain(t.Context(), "busy"))(t)[0]
	hasLeft := func() bool { return Must(c.HasLeft(t.Context(), drained))(t) }

	// Taking the link from the scheduler's sight holds the moment before it is opened anew.
	var hidden *daemon.Peer
	s.Node.Step(func(proto.Time) { hidden = s.Node.Links.To(w.Node.ID); s.Node.Links.Close(w.Node.ID, hidden, false) })
	if listed := Must(c.Workers(t.Context()))(t); len(listed) != 0 || hasLeft() {
		t.Errorf("the census is %v, or the worker is said to have left", listed)
	}
	s.Node.Step(func(proto.Time) { s.Node.Register(hidden) })
	if hasLeft() {
		t.Error("a linked worker is said to have left")
	}

	close(g.Open)
	<-w.Left()
	<-s.Node.When(func() bool { return s.Node.Links.To(w.Node.ID) == nil })
	if !hasLeft() {
		t.Error("a worker that has stopped is said to run")
	}
	drained.Addr = startWorker(t, s, worker.Config{Slots: 1}).Addr()
	if !hasLeft() {
		t.Error("another worker at its address is taken for it")
	}
}

func TestAWorkerOutOfReachHasNotLeft(t *testing.T) {
	c := Dial(t, startScheduler(t, Config{}))
	broken := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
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

func TestDrainIsRefusedWhileANamesakeHasNoLink(t *testing.T) {
	s := startScheduler(t, Config{})
	twin := worker.Config{Config: daemon.Config{Name: "twin"}, Slots: 1}
	startWorker(t, s, twin)
	away := startWorker(t, s, twin)
	c := Dial(t, s)

	// Taking the link from the scheduler's sight holds the moment before it is opened anew.
	s.Node.Step(func(proto.Time) { s.Node.Links.Close(away.Node.ID, s.Node.Links.To(away.Node.ID), false) })
	if drained, err := c.Drain(t.Context(), "twin"); !errors.Is(err, job.Unavailable) || !strings.Contains(err.Error(), away.Addr()) {
		t.Fatalf("got %v and %v", drained, err)
	}
	if linked := Must(c.Workers(t.Context()))(t); len(linked) != 1 || linked[0].Draining {
		t.Errorf("the linked workers are %+v", linked)
	}
}

func TestDrainPassesOverANamesakeThatHasStopped(t *testing.T) {
	s := startScheduler(t, Config{})
	w := startWorker(t, s, worker.Config{Config: daemon.Config{Name: "twin"}, Slots: 1})
	// Gossip goes on listing a worker that was killed, and here its successor has its address.
	killed := gossip.Member{ID: uint64(w.Node.ID) ^ 2, Name: "twin", Role: gossip.Worker, Addr: w.Addr()}
	s.Node.Step(func(now proto.Time) {
		s.setMembers(now, append(slices.Collect(maps.Values(s.own.cluster.members)), killed), s.own.links.division)
	})
	<-s.Node.When(func() bool { return !s.own.dialler.firstDialUnderWay(proto.NodeID(killed.ID)) })
	Must(Dial(t, s).Drain(t.Context(), "twin"))(t)
	<-w.Left()
}

func TestDrainWaitsLongerThanAListForASlowWorker(t *testing.T) {
	s := startScheduler(t, Config{})
	w := startWorker(t, s, worker.Config{Config: daemon.Config{Name: "slow"}, Slots: 1})
	c, drained := Dial(t, s), make(chan error, 1)
	w.Node.Step(func(proto.Time) { // it can answer nothing meanwhile
		asked := s.Node.When(func() bool { return len(s.own.census.polls) > 0 })
		go func() {
			_, err := c.Drain(t.Context(), "slow")
			drained <- err
		}()
		<-asked
		_, _ = c.Workers(t.Context()) // which gives up on it
	})
	if err := <-drained; err != nil {
		t.Error(err)
	}
}
