package node

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/socket"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A message ends a link's rest, so a worker that has died meanwhile is found without a task.
func TestOneMissingWorkerHasTheOthersAddressed(t *testing.T) {
	for _, fault := range []string{"silence", "a closed link"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s := startScheduler(t, SchedulerConfig{})
			other := startWorker(t, s, WorkerConfig{Slots: 1})
			addressed := func() bool { return other.peers.To(s.id) != nil && other.peers.To(s.id).acknowledged }
			<-other.when(func() bool {
				if !addressed() {
					return false
				}
				other.peers.To(s.id).acknowledged = false
				return true
			})
			s.step(func(proto.Time) { s.awakeUntil = 0 })

			listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
			defer listener.Close()
			near := must(net.Dial("tcp", listener.Addr().String()))(t)
			far := must(listener.Accept())(t)
			defer far.Close()
			if fault != "silence" {
				_ = far.Close()
			}
			missing := &peer{Link: link.New(socket.Wrap(near)), hello: &wire.Hello{Role: wire.Worker, ID: 1, Worker: proto.WorkerInfo{ID: 1, Slots: 1}}}
			s.background.Go(func() { s.own(missing.Link, func() { s.serveDaemon(missing, s.hello(1).Settings) }) })

			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			if !other.await(ctx, addressed) {
				t.Error("the other worker was sent nothing")
			}
		})
	}
}
