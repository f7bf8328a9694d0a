package gossip

import (
	"net/netip"
	"slices"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"
)

// rollCards keeps a message well within memberlist's limit of 20 MB.
const rollCards = 10_000

// snapshot is this member's side of an exchange: the schedulers, a sample of the workers, and their values.
// memberlist does not say who asks, so it must be small enough to give to every worker.
func (v *view) snapshot() []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := state{from: v.self.card, workers: v.sizeLocked(), records: v.self.appendValues(nil)}
	for _, p := range slices.Concat(sample(v.schedulers, len(v.schedulers)), sample(v.workers, maxPeers)) {
		s.others, s.records = append(s.others, p.card), p.appendValues(s.records)
	}
	return s.appendTo(nil)
}

// takeState takes the other side of an exchange, or a part of a roll.
func (v *view) takeState(s state) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.meetLocked(s.from, s.workers)
	for _, c := range s.others {
		v.hearOfLocked(c, s.from.Role)
	}
	v.mergeLocked(s.records)
}

// hearOfLocked lists a member on another's word, unless there is reason to hear from itself first.
func (v *view) hearOfLocked(c card, teller Role) {
	if p := v.peers[c.ID]; p != nil && (p.listed || p.left) || !v.hasRoomLocked(c.Role) {
		return
	}
	// In a large cluster, a worker may list a peer for minutes after its death.
	stale := teller == Worker && c.Role == Worker && len(v.workers) >= maxPeers
	if stale || v.pooled(c.Role) || v.lost[c.gossip].id == c.ID {
		v.seekLocked(c.contact())
		return
	}
	p := v.listLocked(c)
	if v.self.Role == Worker && c.Role == Worker && v.census.workers > maxPeers {
		p.wait = v.waitLocked(Worker) // it has peers enough, and need not hear of this one
	} else {
		v.callLocked(p)
	}
}

// roll is the messages that tell a new scheduler of every worker. It is nil if an exchange has done so.
func (v *view) roll() (messages [][]byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.workers) <= maxPeers {
		return nil
	}
	for part := range slices.Chunk(v.workers, rollCards) {
		s := state{from: v.self.card, workers: len(v.workers)}
		for _, p := range part {
			if p.seemsWell() {
				s.others = append(s.others, p.card)
			}
		}
		messages = append(messages, s.appendTo([]byte{kindRoll}))
	}
	messages[len(messages)-1][0] = kindLastRoll
	return messages
}

// awaitsRoll reports whether this is a scheduler, and another has said that it has more workers than an exchange tells of.
func (v *view) awaitsRoll() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.self.Role == Scheduler && v.census.workers > max(maxPeers, len(v.workers))
}

// sendRoll may fail at the cost only of time, since the workers hear of the new scheduler and call it.
func (n *Node) sendRoll(to netip.AddrPort) {
	for _, message := range n.view.roll() {
		if err := n.list.SendReliable(&memberlist.Node{Addr: to.Addr().AsSlice(), Port: to.Port()}, message); err != nil {
			n.log.Debug("cannot tell a new scheduler of the workers", zap.Stringer("to", to), zap.Error(err))
			return
		}
	}
}

// knownSchedulers is the addresses of the other schedulers that are listed or have been spoken of.
func (v *view) knownSchedulers() (addrs []netip.AddrPort) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range v.peers {
		if p.Role == Scheduler && p.gossip != v.self.gossip && !p.left && !slices.Contains(addrs, p.gossip) {
			addrs = append(addrs, p.gossip)
		}
	}
	return addrs
}
