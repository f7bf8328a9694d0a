package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Why a node hangs up on another.
var (
	errStopped  = errors.New("the node has stopped")
	ErrReplaced = errors.New("the same daemon has opened a newer link")
	errDeposed  = errors.New("the owner has gone on in another daemon")
)

// firstLinksTimeout is how long a daemon that has joined waits for its first links.
const firstLinksTimeout = 2 * time.Second

// Peer is the other end of a link.
type Peer struct {
	*link.Link
	Hello *wire.Hello
	Pass  *access.Pass // nil unless it is a client with a tenant's token
	dirty bool         // it is in its node's outbound
}

func (p *Peer) claims() session.Peer {
	return session.Peer{ID: p.Hello.ID, Term: p.Hello.Term, Worker: p.Hello.Role == wire.Worker, Central: p.Hello.Central}
}

// Admit returns why a daemon's link must be refused, if it must. It needs the lock.
func (n *Node) Admit(p *Peer) error {
	if n.Links.Deposed(p.claims()) {
		return errDeposed
	}
	return nil
}

// Register makes an admitted daemon's link the current one. It needs the lock.
func (n *Node) Register(p *Peer) {
	replaced := n.Links.Open(p.claims(), p)
	if replaced != nil {
		replaced.Abort(ErrReplaced)
	}
	if n.out.gate != nil {
		n.out.gate.LinkOpened()
	}
}

// Current reports whether a daemon's link is the one in use. It needs the lock.
func (n *Node) Current(p *Peer) bool { return n.Links.Current(p.Hello.ID, p) }

// Linked reports whether there is a link to a daemon. It needs the lock.
func (n *Node) Linked(id proto.NodeID) bool { return n.Links.To(id) != nil }

func (n *Node) peers() (peers []*Peer) {
	n.Read(func() {
		for _, p := range n.Links.All() {
			peers = append(peers, p)
		}
	})
	return peers
}

// AwaitLinks gives the links to the members with a role a moment to open, so that a job submitted
// right after the start finds its workers.
func (n *Node) AwaitLinks(ctx context.Context, members []gossip.Member, with gossip.Role, settled func(proto.NodeID) bool) {
	ctx, cancel := context.WithTimeout(ctx, firstLinksTimeout)
	defer cancel()
	for _, m := range members {
		if id := proto.NodeID(m.ID); m.Role == with && n.Await(ctx, func() bool { return settled(id) }) != nil {
			return // the rest link later
		}
	}
}

// AwaitDelivery lets what has been sent to other daemons arrive, before stopping cuts it off.
func (n *Node) AwaitDelivery(ctx context.Context) {
	var waiting sync.WaitGroup
	for _, p := range n.peers() {
		waiting.Go(func() { p.AwaitDelivery(ctx) })
	}
	waiting.Wait()
}

// DescribeWorker is what a worker's hello and latest status tell of it.
func DescribeWorker(info *proto.WorkerInfo, status proto.WorkerStatus, policy proto.Policy) job.Worker {
	return job.Worker{
		Boot: uint64(info.ID), Name: info.Name, Addr: info.Addr, Slots: info.Slots, Labels: info.Labels, Funcs: info.Funcs,
		Commands: info.Commands, Reserved: status.Reserved, Draining: status.Draining, Resources: info.Resources,
		Speed: info.Speed, Cost: info.Cost, Lends: info.Lends && policy.Lends, TimeLeft: info.Left,
	}
}

// SetStatus keeps a worker's hello up to date. It needs the lock.
func (p *Peer) SetStatus(status proto.WorkerStatus) { p.Hello.Status = status }
