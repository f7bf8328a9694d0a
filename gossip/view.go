package gossip

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// unlistedFor is how long values wait for news of their writer, which they can outrun.
	unlistedFor = time.Minute
	// lostFor is how long the address of a vanished member is tried.
	lostFor = 24 * time.Hour
	maxLost = 256
)

// peer is what is known of one member, this one included.
type peer struct {
	meta
	addr     netip.AddrPort // zero while memberlist does not list it
	left     bool           // it said goodbye
	replaced bool           // a later run has its address
	heard    time.Time      // when this entry was made
	values   map[string]record
}

func (p *peer) live() bool { return p.addr.IsValid() && !p.left && !p.replaced }

// lostPeer is a member that vanished without a goodbye.
type lostPeer struct {
	id    uint64
	role  Role
	since time.Time
}

// view is this member's picture of the cluster. memberlist calls it under its
// own lock, so nothing here blocks or calls out.
type view struct {
	self       uint64
	hasNews    signal
	hasRumours signal

	mu         sync.Mutex
	peers      map[uint64]*peer
	lost       map[netip.AddrPort]lostPeer
	newMembers bool             // the list has changed since the last callback
	newValues  map[ref]struct{} // values that have
	rumours    map[ref]int      // values being spread, and the rounds that each has had
}

func newView(self uint64) *view {
	return &view{
		self:       self,
		hasNews:    make(signal, 1),
		hasRumours: make(signal, 1),
		peers:      map[uint64]*peer{},
		lost:       map[netip.AddrPort]lostPeer{},
		newValues:  map[ref]struct{}{},
		rumours:    map[ref]int{},
	}
}

// signal wakes one goroutine. Raising it twice is the same as once.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (v *view) peerLocked(id uint64) *peer {
	p := v.peers[id]
	if p == nil {
		p = &peer{heard: time.Now(), values: map[string]record{}}
		v.peers[id] = p
	}
	return p
}

// add lists a member, and reports whether its address had been given up for lost.
func (v *view) add(m meta, addr netip.AddrPort) (wasLost bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := v.peerLocked(m.ID)
	p.meta, p.addr = m, addr
	_, wasLost = v.lost[addr]
	delete(v.lost, addr)
	v.settleLocked(addr)
	v.hasRumours.raise() // some may have been waiting for a listener
	return wasLost
}

// remove forgets a member that memberlist no longer lists.
func (v *view) remove(id uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := v.peers[id]
	if p == nil || id == v.self {
		return
	}
	delete(v.peers, id)
	if !p.live() {
		return
	}
	if len(v.lost) >= maxLost {
		delete(v.lost, slices.MinFunc(slices.Collect(maps.Keys(v.lost)), func(a, b netip.AddrPort) int {
			return v.lost[a].since.Compare(v.lost[b].since)
		}))
	}
	v.lost[p.addr] = lostPeer{id: id, role: p.Role, since: time.Now()}
	v.settleLocked(p.addr)
}

// settleLocked gives an address to the latest run that claims it, without
// waiting for pings to the others to fail. If a clock was set back the choice
// is wrong, and is put right when the chosen one is found dead.
func (v *view) settleLocked(addr netip.AddrPort) {
	var latest *peer
	for id, p := range v.peers {
		if p.addr != addr {
			continue
		}
		p.replaced = true
		if latest == nil || id == v.self || latest.ID != v.self && p.Started > latest.Started {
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

// markLeft takes a goodbye, which may come before or after memberlist's notice.
func (v *view) markLeft(id uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if id == v.self {
		return
	}
	p := v.peerLocked(id)
	v.newMembers = v.newMembers || p.live()
	p.left = true
	maps.DeleteFunc(v.lost, func(_ netip.AddrPort, l lostPeer) bool { return l.id == id })
	v.hasNews.raise()
}

// expire drops what has waited too long for a member to appear or come back.
func (v *view) expire(now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.DeleteFunc(v.peers, func(_ uint64, p *peer) bool { return !p.addr.IsValid() && now.Sub(p.heard) > unlistedFor })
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

// contact is how to reach another member.
type contact struct {
	id   uint64
	role Role
	addr netip.AddrPort
}

// others returns the other live members in random order.
func (v *view) others() []contact {
	v.mu.Lock()
	defer v.mu.Unlock()
	others := make([]contact, 0, len(v.peers))
	for id, p := range v.peers {
		if p.live() && id != v.self {
			others = append(others, contact{id, p.Role, p.addr})
		}
	}
	return shuffled(others)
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

// takeNews returns what has changed since the last call: the member list, or
// nil, and values. Taking both at once keeps a value from preceding its writer.
func (v *view) takeNews() (members []Member, values []record) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.newMembers {
		members = v.membersLocked()
	}
	for ref := range v.newValues {
		if r, ok := v.valueLocked(ref); ok && ref.from != v.self {
			values = append(values, r)
		}
	}
	v.newMembers = false
	clear(v.newValues)
	return members, values
}
