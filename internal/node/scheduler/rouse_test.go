package scheduler

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/socket"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A message ends a link's rest, so a worker that has died meanwhile is found without a task.
func TestOneMissingWorkerHasTheOthersAddressed(t *testing.T) {
	for _, fault := range []string{"silence", "a closed link"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s := startScheduler(t, Config{})
			other, roused := linkToNobody(t, s, 1), make(chan struct{})
			notice := sync.OnceFunc(func() { close(roused) })
			s.Node.Go(func() {
				_ = other.Serve(link.Watch{}, func(messages []wire.Message) {
					for _, m := range messages {
						if _, ok := m.(*wire.Rouse); ok {
							notice()
						}
					}
				})
			})
			missing := linkToNobody(t, s, 2)
			if fault != "silence" {
				missing.Abort(net.ErrClosed)
			}
			select {
			case <-roused:
			case <-time.After(30 * time.Second):
				t.Error("the other worker was sent nothing")
			}
		})
	}
}

// linkToNobody gives a scheduler a link to a worker, and returns the far end, which is silent until it is served.
func linkToNobody(t *testing.T, s *Scheduler, id proto.NodeID) *link.Link {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	near := link.New(socket.Wrap(Must(net.Dial("tcp", listener.Addr().String()))(t)))
	far := link.New(socket.Wrap(Must(listener.Accept())(t)))
	t.Cleanup(func() { far.Abort(net.ErrClosed) })
	p := &daemon.Peer{Link: near, Hello: &wire.Hello{Role: wire.Worker, ID: id, Worker: proto.WorkerInfo{ID: id, Slots: 1}}}
	s.Node.Go(func() { s.Node.Own(near, func() { _ = s.own.links.serve(p, s.own.links.greeting(id).Settings) }) })
	<-s.Node.When(func() bool { return s.Node.Linked(id) })
	return far
}
