package worker

import (
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// maxVictims bounds the links that a thief keeps to other workers.
const maxVictims = 256

// thief keeps the links between workers, over which one steals reservations from another.
type thief struct {
	member  *daemon.Member
	core    *core.Worker
	out     *core.Outbox
	cluster *cluster
	// neighbours are the workers of a local cluster, which have no address.
	neighbours map[proto.NodeID]*daemon.Member
	victims    map[proto.NodeID]*daemon.Peer // nil while dialling; needs the lock
}

func (t *thief) setNeighbours(neighbours map[proto.NodeID]*daemon.Member) { t.neighbours = neighbours }

// steal dials the victim on demand. A request that cannot go is dropped, which costs only time.
func (t *thief) steal(id proto.NodeID, request *proto.Steal) {
	node := t.member.Node
	p, known := t.victims[id]
	if p != nil {
		node.Send(p, request)
	}
	victim := t.cluster.member(id)
	if known || victim == nil || node.Closed() {
		return
	}
	for _, other := range t.victims {
		if len(t.victims) >= maxVictims && other != nil {
			other.Close()
			break
		}
	}
	t.victims[id] = nil
	addr := victim.Addr
	node.Go(func() { t.keepLink(id, addr, request) })
}

// keepLink dials a victim, sends it the first request, and serves the link until it ends.
func (t *thief) keepLink(id proto.NodeID, addr string, request *proto.Steal) {
	node := t.member.Node
	defer node.Step(func(proto.Time) { delete(t.victims, id) })
	l, hello, err := t.dial(id, addr)
	if err != nil {
		node.Log.Debug("cannot reach a worker to steal from", zap.String("addr", addr), zap.Error(err))
		return
	}
	node.Own(l, func() {
		p := &daemon.Peer{Link: l, Hello: hello}
		node.Step(func(proto.Time) {
			t.victims[id] = p
			node.Send(p, request)
		})
		t.serve(p)
	})
}

func (t *thief) dial(id proto.NodeID, addr string) (*link.Link, *wire.Hello, error) {
	greeting := wire.Hello{Role: wire.Worker, ID: t.member.Node.ID, To: id}
	if other := t.neighbours[id]; other != nil {
		return other.Pipe(greeting)
	}
	return link.Dial(t.member.Node.Life, addr, t.member.Credentials(), greeting)
}

// serve serves a link to a victim or from a thief. However it ends, a thief dials again when it needs to.
func (t *thief) serve(p *daemon.Peer) {
	_ = p.Serve(link.Watch{Timeout: session.SchedulerTimeout}, func(messages []wire.Message) {
		t.member.Node.Step(func(now proto.Time) {
			for _, m := range messages {
				t.core.Receive(now, p.Hello.ID, m, t.out)
			}
		})
	})
}
