package scheduler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// tradeTimeout is how long a silent scheduler may hold up another's start or stop.
const tradeTimeout = 2 * time.Second

var tradePauses = backoff.Doubling{First: 10 * time.Millisecond, Longest: time.Second}

// notifier trades a scheduler's notices with the others: when they meet, when it stops, and when an inherited owner expires.
// Gossip cannot carry them, since they may be large, and must outlast their author.
type notifier struct {
	host    *Scheduler
	notices *notices
}

// own is the scheduler's word of itself. With ifStopped, that is what it would say if it stopped now. It needs the lock.
func (n *notifier) own(now proto.Time, ifStopped bool) wire.Notice {
	s := n.host
	notice := wire.Notice{Addr: s.Addr(), Written: time.Now().UnixNano()}
	kept := !s.bequest.keptUntil.IsZero() || ifStopped && s.bequest.findsAgain()
	s.eachOwner(now, func(now proto.Time, o *owner) {
		if o.node.ID.Durable() || o.cluster.heir != "" || !o.store.HasEstate() {
			return
		}
		// Jobs that go on here count as kept until gossip has told of that.
		estate := wire.Estate{Owner: o.node.ID, Term: o.bulletin.term, Expires: o.store.EstateExpiry(now)}
		if kept {
			estate.Term, estate.Keys = estate.Term+1, o.store.EstateKeys()
		}
		notice.Estates = append(notice.Estates, estate)
	})
	return notice
}

// learn needs the lock.
func (n *notifier) learn(own wire.Notice, heard wire.Notices) {
	n.notices.note(own)
	n.notices.merge(heard, n.host.Addr())
	n.host.heir.readDirectory()
}

func (n *notifier) onTrade(now proto.Time, m *wire.Trade) wire.Reply {
	if !n.host.own.cluster.joined() { // it has yet to take up its wills
		return failed(errNotJoined)
	}
	if m.Own.Addr != "" {
		n.learn(m.Own, m.Heard)
	}
	return &wire.Traded{Own: n.own(now, m.Stopping), Heard: n.notices.all()}
}

// trade makes one try with each of some schedulers, and passes on their answers under the lock. The error is one of theirs.
func (n *notifier) trade(ctx context.Context, addrs []string, request wire.Trade, use func(wire.Notice, wire.Notices)) error {
	s := n.host
	ctx, cancel := context.WithTimeout(ctx, tradeTimeout)
	defer cancel()
	var trading sync.WaitGroup
	failures := make([]error, len(addrs))
	for i, addr := range addrs {
		if addr == s.Addr() { // this one's last run may still be listed
			continue
		}
		trading.Go(func() {
			answer, err := s.client.Trade(ctx, addr, request)
			if failures[i] = err; err == nil {
				s.Node.Step(func(proto.Time) { use(answer.Own, answer.Heard) })
			}
		})
	}
	trading.Wait()
	return errors.Join(failures...)
}

// catchUp comes before a scheduler answers for any job. It reads what its last run has left, and asks the others.
func (n *notifier) catchUp(ctx context.Context) error {
	s := n.host
	left, err := will.GetNotices(ctx, store.Local{Store: s.Member.Store})
	if err != nil {
		return job.Errorf(job.Invalid, "%v; to start without them, remove %s", err, s.Member.Store.PathOf(will.NoticesHolder))
	}
	s.Node.Step(func(proto.Time) { n.notices.merge(left, s.Addr()) })
	var addrs []string
	for _, m := range s.Member.Gossip.Members() {
		if m.Role == gossip.Scheduler {
			addrs = append(addrs, m.Addr)
		}
	}
	_ = n.trade(ctx, addrs, wire.Trade{}, n.learn) // meet tries again
	return nil
}

// meet asks a scheduler that is new to this one, until that answers or has gone. It needs the lock.
func (n *notifier) meet(m gossip.Member) {
	s := n.host
	if s.Node.Closed() {
		return
	}
	s.Node.Go(func() {
		for pause, listed := tradePauses.First, true; listed; pause = tradePauses.After(pause) {
			err := n.trade(s.Node.Life, []string{m.Addr}, wire.Trade{}, n.learn)
			if err == nil || errors.Is(err, job.Invalid) || daemon.Pause(s.Node.Life, pause) != nil {
				return
			}
			s.Node.Read(func() { listed = s.own.cluster.lists(proto.NodeID(m.ID)) })
		}
	})
}

// tell gives the other schedulers this one's word.
func (n *notifier) tell(stopping bool, use func(wire.Notice, wire.Notices)) {
	s, request := n.host, wire.Trade{Stopping: stopping}
	var others []string
	s.Node.Step(func(now proto.Time) {
		others, request.Own, request.Heard = s.own.cluster.others, n.own(now, false), n.notices.all()
	})
	_ = n.trade(s.Node.Life, others, request, use) // one that is starting will ask by itself
}

// takeLeave follows the hand-over. The others may stop next, and this scheduler may be the first back,
// so it gives what it would then have to know, and until when that matters.
func (n *notifier) takeLeave() (known wire.Notices, until time.Time) {
	var last notices
	n.tell(true, func(own wire.Notice, _ wire.Notices) { last.put(own) })
	n.host.Node.Read(func() { known = n.notices.all() })
	for i := range known.Kept {
		known.Kept[i].FirstHand = false
	}
	last.merge(known, n.host.Addr())
	known = last.all()
	for _, notice := range known.Kept {
		for _, e := range notice.Estates {
			until = latest(until, time.Unix(0, e.Expires))
		}
	}
	return known, until
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
