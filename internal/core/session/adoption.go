package session

import (
	"iter"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Attempts outlive the link over which they were granted: the next link between the same two nodes
// adopts them. This file says when a node is merely away, and when it is given up.

// The times after which silence on a link means something.
const (
	// QuietAfter makes a worker overdue at its schedulers, and a central unfit for its workers.
	QuietAfter = 1200 * time.Millisecond
	// WorkerTimeout makes a scheduler close a link to any daemon. A worker's attempts then run elsewhere.
	WorkerTimeout = 2400 * time.Millisecond
	// SchedulerTimeout makes a worker close a link. It is long, since a silent scheduler holds no
	// free slot and its tasks may have run for hours.
	SchedulerTimeout = 30 * time.Second
)

var (
	// DialPauses come between a scheduler's dials of a member. A link that opens starts them afresh.
	DialPauses = backoff.Doubling{First: 5 * time.Millisecond, Longest: time.Second}
	// EnquiryPauses come between a worker's calls at the address of a scheduler that it has lost.
	EnquiryPauses = backoff.Doubling{First: 5 * time.Millisecond, Longest: 250 * time.Millisecond}
)

// Peer is what the other end of a link has said of itself.
type Peer struct {
	ID      proto.NodeID
	Term    uint64 // rises with each daemon that speaks under the ID: a journal's leaders, or an owner's heirs
	Worker  bool
	Central bool
}

// Links is a node's one current link to each daemon. L is the shell's handle for a link.
// The zero value is empty.
type Links[L comparable] struct {
	byID map[proto.NodeID]*linked[L]
}

type linked[L comparable] struct {
	Peer
	link  L
	quiet bool
}

// To is the current link to a node, or the zero L.
func (ls *Links[L]) To(id proto.NodeID) (link L) {
	if l := ls.byID[id]; l != nil {
		return l.link
	}
	return link
}

// Current reports whether a link is the one in use. What comes over any other is ignored.
func (ls *Links[L]) Current(id proto.NodeID, link L) bool {
	l := ls.byID[id]
	return l != nil && l.link == link
}

// Len counts the current links.
func (ls *Links[L]) Len() int { return len(ls.byID) }

// All is the current links, in no order. They may be closed meanwhile.
func (ls *Links[L]) All() iter.Seq2[proto.NodeID, L] {
	return func(yield func(proto.NodeID, L) bool) {
		for id, l := range ls.byID {
			if !yield(id, l.link) {
				return
			}
		}
	}
}

// Deposed reports whether a peer's successor is linked. Its link is refused.
func (ls *Links[L]) Deposed(p Peer) bool {
	l := ls.byID[p.ID]
	return l != nil && l.Term > p.Term
}

// Open makes a link the current one, for a peer that is not Deposed. Of two links to one node the
// newer wins, since the node would not have opened it if the older worked. The shell hangs up on
// the one that is replaced, which is the zero L if there was none.
func (ls *Links[L]) Open(p Peer, link L) (replaced L) {
	if ls.byID == nil {
		ls.byID = map[proto.NodeID]*linked[L]{}
	}
	replaced = ls.To(p.ID)
	ls.byID[p.ID] = &linked[L]{Peer: p, link: link}
	return replaced
}

// Loss is what the end of a link means. Each is named after the call that the core is due.
type Loss uint8

const (
	// NoLoss is the end of a link that was replaced, or never current.
	NoLoss Loss = iota
	// WorkerAway lets the worker's attempts wait for the next link.
	WorkerAway
	// WorkerDown gives the worker up, since its silence has used up the time for that.
	WorkerDown
	// SchedulerLost is SchedulerAway to a worker, which then enquires, and SchedulerDown to a
	// scheduler, which has no attempts to keep. Either chooses its central again.
	SchedulerLost
)

// Close drops a link that has ended. It is silent if it was closed for its timeout.
func (ls *Links[L]) Close(id proto.NodeID, link L, silent bool) Loss {
	if !ls.Current(id, link) {
		return NoLoss
	}
	worker := ls.byID[id].Worker
	delete(ls.byID, id)
	switch {
	case !worker:
		return SchedulerLost
	case silent:
		return WorkerDown
	}
	return WorkerAway
}

// SetQuiet notes at a worker that a link has been silent for QuietAfter, or has spoken again.
// A worker waits long for a silent scheduler, but not for it to be the central. A scheduler does
// not call this: it calls its core's SetOverdue, and soon closes the link.
func (ls *Links[L]) SetQuiet(id proto.NodeID, link L, quiet bool) {
	if ls.Current(id, link) {
		ls.byID[id].quiet = quiet
	}
}

// Central is the lowest id among the centrals in reach, or zero. A node that is a central itself
// passes its own id, and any other zero.
func (ls *Links[L]) Central(self proto.NodeID) proto.NodeID {
	central := self
	for id, l := range ls.byID {
		if l.Central && !l.quiet && (central == 0 || id < central) {
			central = id
		}
	}
	return central
}

// Dials reports whether a scheduler opens the link to another member. It dials every worker and
// every central, except that of two centrals the one with the higher id dials.
func Dials(self, other Peer) bool {
	return other.Worker || other.Central && other.ID != self.ID && (!self.Central || other.ID < self.ID)
}

// Finding is what a call at a node's address has shown.
type Finding uint8

const (
	// Unreachable proves nothing: the node may run on, and keep its attempts.
	Unreachable Finding = iota
	// Present is an answer from the node itself.
	Present
	// Gone is a refused connection, or an answer from another boot. A scheduler gives such a worker
	// up at once, as it does one that has no link and that gossip no longer lists.
	Gone
)

// Enquiry is a worker's search for a scheduler whose link has closed.
type Enquiry struct {
	Scheduler proto.NodeID
	Since     proto.Time
}

// Down reports whether the scheduler's attempts need not wait out their grace. Those of a journal
// always wait, for the next leader. Linked says that there is a link to the scheduler again.
func (e Enquiry) Down(found Finding, linked bool) bool {
	return found == Gone && !linked && !e.Scheduler.Durable()
}

// GoesOn reports whether to call again: while the worker's core awaits the scheduler, and for a
// while in any case for a journal, whose daemon may be started again and know nobody.
func (e Enquiry) GoesOn(now proto.Time, awaited, linked bool) bool {
	return awaited || e.Scheduler.Durable() && !linked && now-e.Since < SchedulerTimeout
}
