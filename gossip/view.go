package gossip

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// maxPeers is how many other workers a worker lists.
	maxPeers = 16
	// unlistedFor is how long a member that is not listed is remembered: its values, which can outrun it, or its goodbye.
	unlistedFor = time.Minute
	// lostFor is how long the address of a vanished member is tried.
	lostFor = 24 * time.Hour
	maxLost = 256
)

// peer is what is known of one member, this one included.
type peer struct {
	card
	listed   bool
	replaced bool      // it is listed, but a later run has its address
	left     bool      // it said goodbye
	since    time.Time // when it was first heard of, or left
	place    int       // in the view's schedulers or workers
	values   map[string]record

	attendance
	told   uint64 // the latest version of this member's values that it was sent
	queued bool   // it is in the outbox
}

func (p *peer) live() bool { return p.listed && !p.replaced }

// lostPeer is a member that vanished without a goodbye.
type lostPeer struct {
	id    uint64
	role  Role
	since time.Time
}

// view is this member's picture of the cluster. memberlist calls it under its
// own lock, so nothing here blocks or calls out.
type view struct {
	self    *peer
	hasNews signal
	hasMail signal

	mu         sync.Mutex
	peers      map[uint64]*peer
	schedulers []*peer // the others that are listed
	workers    []*peer
	claims     map[netip.AddrPort][]*peer // the listed runs at each address
	lost       map[netip.AddrPort]lostPeer
	census     census
	out        outbox
	version    uint64           // of this member's latest value
	newMembers bool             // the list has changed since the last callback
	newValues  map[ref]struct{} // values that have
}

func newView(self card) *view {
	v := &view{
		self:      &peer{card: self, listed: true},
		hasNews:   make(signal, 1),
		hasMail:   make(signal, 1),
		lost:      map[netip.AddrPort]lostPeer{},
		newValues: map[ref]struct{}{},
	}
	v.peers, v.claims = map[uint64]*peer{self.ID: v.self}, map[netip.AddrPort][]*peer{self.gossip: {v.self}}
	v.settleLocked(self.gossip)
	return v
}

// signal wakes one goroutine. Raising it twice is the same as once.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pooled reports whether it is memberlist that lists and drops the members of a role.
func (v *view) pooled(role Role) bool { return v.self.Role == Scheduler && role == Scheduler }

func (v *view) peerLocked(id uint64) *peer {
	p := v.peers[id]
	if p == nil {
		p = &peer{since: time.Now()}
		v.peers[id] = p
	}
	return p
}

func (v *view) listOf(role Role) *[]*peer {
	if role == Scheduler {
		return &v.schedulers
	}
	return &v.workers
}

// add lists a member, and reports whether its address had been given up for lost.
func (v *view) add(c card) (wasLost bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, wasLost = v.lost[c.gossip]
	v.listLocked(c)
	return wasLost
}

// listLocked returns nil for a member that has left.
func (v *view) listLocked(c card) *peer {
	p := v.peerLocked(c.ID)
	if p.left {
		return nil
	}
	if p.listed {
		return p
	}
	list := v.listOf(c.Role)
	p.card, p.listed, p.place = c, true, len(*list)
	*list = append(*list, p)
	v.claims[c.gossip] = append(v.claims[c.gossip], p)
	delete(v.lost, c.gossip)
	v.settleLocked(c.gossip)
	v.postLocked(p) // it has none of this member's values
	if v.pooled(c.Role) {
		for _, w := range v.workers { // one that has only just joined may be known here alone
			w.wait = 0
		}
	}
	return p
}

func (v *view) unlistLocked(p *peer) {
	list := v.listOf(p.Role)
	last := (*list)[len(*list)-1]
	(*list)[p.place], last.place = last, p.place
	*list = slices.Delete(*list, len(*list)-1, len(*list))
	p.listed, v.census.sampled = false, 0
	v.claims[p.gossip] = slices.DeleteFunc(v.claims[p.gossip], func(other *peer) bool { return other == p })
	if len(v.claims[p.gossip]) == 0 {
		delete(v.claims, p.gossip)
	}
	if !p.replaced {
		v.settleLocked(p.gossip)
	}
}

// remove forgets a member that memberlist no longer lists.
func (v *view) remove(id uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if p := v.peers[id]; p != nil && p.listed && p != v.self {
		v.loseLocked(p)
	}
}

// loseLocked forgets a listed member that has vanished, but for its address.
func (v *view) loseLocked(p *peer) {
	v.unlistLocked(p)
	delete(v.peers, p.ID)
	if p.replaced {
		return
	}
	if len(v.lost) >= maxLost { // workers go first, since they look for their schedulers themselves
		delete(v.lost, slices.MinFunc(slices.Collect(maps.Keys(v.lost)), func(a, b netip.AddrPort) int {
			return cmp.Or(cmp.Compare(v.lost[b].role, v.lost[a].role), v.lost[a].since.Compare(v.lost[b].since))
		}))
	}
	v.lost[p.gossip] = lostPeer{id: p.ID, role: p.Role, since: time.Now()}
}

// settleLocked gives an address to the latest run that claims it, without
// waiting for calls to the others to fail. If a clock was set back the choice
// is wrong, and is put right when the chosen one is found dead.
func (v *view) settleLocked(addr netip.AddrPort) {
	var latest *peer
	for _, p := range v.claims[addr] {
		p.replaced = true
		if latest == nil || latest != v.self && p.started > latest.started {
			latest = p
		}
	}
	if latest != nil {
		latest.replaced = false
		for _, r := range latest.values {
			v.newValues[r.ref] = struct{}{}
		}
	}
	v.newMembers = true
	v.hasNews.raise()
}

// markLeft takes a goodbye, which may come before or after any other news of its sender.
func (v *view) markLeft(id uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if id == v.self.ID {
		return
	}
	p := v.peerLocked(id)
	if p.listed {
		v.unlistLocked(p)
	}
	p.left, p.since, p.values = true, time.Now(), nil
	maps.DeleteFunc(v.lost, func(_ netip.AddrPort, l lostPeer) bool { return l.id == id })
}

// expire drops what has waited too long for a member to appear or come back.
func (v *view) expire(now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.peers) > 1+len(v.schedulers)+len(v.workers) {
		maps.DeleteFunc(v.peers, func(_ uint64, p *peer) bool { return !p.listed && now.Sub(p.since) > unlistedFor })
	}
	maps.DeleteFunc(v.lost, func(_ netip.AddrPort, l lostPeer) bool { return now.Sub(l.since) > lostFor })
}

func (v *view) members() []Member {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.membersLocked()
}

func (v *view) membersLocked() []Member {
	members := make([]Member, 0, len(v.peers))
	for _, p := range v.peers {
		if p.live() {
			members = append(members, p.Member)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// others returns the other live members of a role, in random order.
func (v *view) others(role Role) (others []contact) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range *v.listOf(role) {
		if p.live() {
			others = append(others, p.contact())
		}
	}
	return shuffled(others)
}

// lists reports whether a member is listed at an address.
func (v *view) lists(addr netip.AddrPort) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.claims[addr]) > 0
}

// vanished returns the lost members in random order.
func (v *view) vanished() []contact {
	v.mu.Lock()
	defer v.mu.Unlock()
	lost := make([]contact, 0, len(v.lost))
	for addr, l := range v.lost {
		lost = append(lost, contact{l.id, l.role, addr})
	}
	return shuffled(lost)
}

// sample returns up to n of a list that seem well, at a cost that does not depend on its length.
func sample(list []*peer, n int) (picked []*peer) {
	for i := range min(n, len(list)) {
		p := list[i]
		if len(list) > n {
			p = list[rand.N(len(list))]
		}
		if p.seemsWell() && !slices.Contains(picked, p) {
			picked = append(picked, p)
		}
	}
	return picked
}

// takeNews returns what has changed since the last call: the member list, or
// nil, and values. Taking both at once keeps a value from preceding its writer.
func (v *view) takeNews() (members []Member, values []record) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.newMembers {
		members = v.membersLocked()
	}
	for ref := range v.newValues {
		if r, ok := v.valueLocked(ref); ok && ref.from != v.self.ID {
			values = append(values, r)
		}
	}
	v.newMembers = false
	clear(v.newValues)
	return members, values
}
