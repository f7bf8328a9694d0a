package scheduler

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/wire"
)

// journalPeer is what a scheduler has to do with the journal of durable jobs. Any scheduler tells
// clients where its peers are; one with a data folder is a peer.
type journalPeer struct {
	member *daemon.Member
	opened atomic.Pointer[journal.Journal] // nil unless it is a peer
	ledger sharedLedger
	// peersChanged is called when the other peers may have come or gone.
	peersChanged func()

	// These need the lock.
	cluster    *cluster
	sawPeers   bool
	introduced string // the peers as the journal last heard of them
}

// open makes the scheduler a peer, if it has a data folder.
func (jp *journalPeer) open(cfg Config, lead func(*journal.Term)) error {
	if cfg.DataDir == "" {
		return nil
	}
	m := jp.member
	opened, err := journal.Open(journal.Config{
		Dir: cfg.DataDir, Peers: cfg.CentralPeers, Addr: m.Addr(), State: &jp.ledger, Logger: m.Node.Log, OnFailure: m.Fail, Lead: lead,
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			return link.DialJournal(ctx, addr, m.Credentials())
		},
		Announce: func(value []byte) { m.Gossip.PublishBytes(daemon.JournalKey, value) },
	})
	jp.opened.Store(opened)
	return err
}

func (jp *journalPeer) close() {
	j := jp.opened.Swap(nil)
	if j == nil {
		return
	}
	if err := j.Close(); err != nil {
		jp.member.Node.Log.Warn("cannot close the journal", zap.Error(err))
	}
}

func (jp *journalPeer) voters() (peers keeper.Peers) {
	if j := jp.opened.Load(); j != nil {
		peers.Voters, peers.OtherAddrs = j.Voters()
	}
	return peers
}

func (jp *journalPeer) accept(conn net.Conn) {
	if j := jp.opened.Load(); j != nil {
		j.Serve(conn)
	}
}

// findOthers gives the other live members that have a data folder, and remembers if there are any.
func (jp *journalPeer) findOthers() (peers []journal.Peer) {
	for _, id := range slices.Sorted(maps.Keys(jp.cluster.members)) {
		if m := jp.cluster.members[id]; m.Role == gossip.Scheduler && id != jp.member.Node.ID {
			if value := jp.member.Gossip.Value(id, daemon.JournalKey); value != nil {
				peers = append(peers, journal.Peer{Addr: m.Addr, Announcement: value})
			}
		}
	}
	jp.sawPeers = jp.sawPeers || len(peers) > 0
	return peers
}

func (jp *journalPeer) introducePeers() {
	peers := jp.findOthers()
	if j := jp.opened.Load(); j != nil && jp.cluster.joined() {
		j.SetPeers(peers)
		addrs := fmt.Sprint(peers)
		if addrs != jp.introduced {
			jp.introduced = addrs
			jp.peersChanged()
		}
	}
}

func (jp *journalPeer) listPeers() wire.Reply {
	var addrs []string
	if jp.opened.Load() != nil {
		addrs = append(addrs, jp.member.Addr())
	}
	for _, p := range jp.findOthers() {
		addrs = append(addrs, p.Addr)
	}
	switch {
	case len(addrs) > 0:
		return &wire.PeerList{Addrs: addrs}
	case !jp.cluster.joined():
		return failed(errNotJoined)
	case jp.sawPeers:
		return failed(job.Errorf(job.Unavailable, "every central that keeps the durable jobs is down; start it again with its --data-dir"))
	}
	return failed(job.Errorf(job.Unschedulable,
		"job: durable: no scheduler of this cluster keeps durable jobs; start one with --central --data-dir DIR"))
}
