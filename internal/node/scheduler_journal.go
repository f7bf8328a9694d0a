package node

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync/atomic"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// journalPeer is what a scheduler has to do with the journal of durable jobs. Any scheduler tells
// clients where its peers are; one with a data folder is a peer.
type journalPeer struct {
	journal atomic.Pointer[journal.Journal]
	ledger  ledger

	// Guarded by the driver's lock.
	leader     *Scheduler // the owner of the durable jobs, while this peer leads
	sawJournal bool
}

// openJournal comes before joining, so that the others hear of the peer at once.
func (s *Scheduler) openJournal(cfg SchedulerConfig) error {
	if cfg.DataDir == "" {
		return nil
	}
	opened, err := journal.Open(journal.Config{
		Dir: cfg.DataDir, Peers: cfg.CentralPeers, Addr: s.addr, State: &s.ledger, Logger: s.log, OnFailure: s.fail,
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			return link.DialJournal(ctx, addr, s.cfg.credentials())
		},
		Announce: func(value []byte) { s.publishBytes(journalKey, value) },
		Lead:     func(term *journal.Term) { s.lead(cfg, term) },
	})
	s.journal.Store(opened)
	return err
}

func (s *Scheduler) acceptJournal(conn net.Conn) {
	if j := s.journal.Load(); j != nil {
		j.Serve(conn)
	}
}

// otherPeers is the live members that have a data folder.
func (s *Scheduler) otherPeers() (peers []journal.Peer) {
	node := s.gossip.Load()
	for _, id := range slices.Sorted(maps.Keys(s.members)) {
		if m := s.members[id]; m.Role == gossip.Scheduler && id != s.id && node != nil {
			if value := node.Value(m.ID, journalKey); value != nil {
				peers = append(peers, journal.Peer{Addr: m.Addr, Announcement: value})
			}
		}
	}
	s.sawJournal = s.sawJournal || len(peers) > 0
	return peers
}

func (s *Scheduler) introducePeers() {
	if peers, j := s.otherPeers(), s.journal.Load(); j != nil && s.joined {
		j.SetPeers(peers)
	}
}

func (s *Scheduler) listPeers() *wire.Reply {
	answer := &wire.Reply{}
	if s.journal.Load() != nil {
		answer.Ask = append(answer.Ask, s.addr)
	}
	for _, p := range s.otherPeers() {
		answer.Ask = append(answer.Ask, p.Addr)
	}
	switch {
	case len(answer.Ask) > 0:
	case !s.joined:
		answer.Error = errNotJoined
	case s.sawJournal:
		answer.Error = job.Errorf(job.Unavailable, "every central that keeps the durable jobs is down; start it again with its --data-dir")
	default:
		answer.Error = job.Errorf(job.Unschedulable,
			"job: durable: no scheduler of this cluster keeps durable jobs; start one with --central --data-dir DIR")
	}
	return answer
}

// passToLeader hands over a client that wants the owner of the durable jobs.
func (s *Scheduler) passToLeader(p *peer) {
	var leader *Scheduler
	s.step(func(proto.Time) { leader = s.leader })
	if leader == nil || !leader.ready.Load() {
		p.Refuse(job.Errorf(job.Unavailable, "%s does not lead", s.addr))
		return
	}
	leader.own(p.Link, func() {
		p.SendHello(leader.hello(0))
		leader.serveClient(p)
	})
}
