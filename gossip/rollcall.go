package gossip

import (
	"math/rand/v2"
	"slices"
	"time"
)

// The roll call counts ticks and calls, and reads no clock, so that time in which this
// process could not run is not held against the others.
const (
	// A scheduler calls about callsPerTick workers in a tick, but each at least once in longestPace.
	callsPerTick = 100
	longestPace  = 30
	// A member that has left so many calls unanswered is not spoken of to others, and is then dropped.
	unwellAfter = 3
	dropAfter   = 5
	// namedSchedulers is how many fit a datagram beside the largest card.
	namedSchedulers = 16
)

// attendance is how a listed member stands in the roll call.
type attendance struct {
	wait    int  // ticks until it is called, and then called at each
	callDue bool // the outbox has yet to send that
	missed  int  // calls since it last spoke
}

func (p *peer) seemsWell() bool { return p.live() && p.missed < unwellAfter }

// census is what a worker knows of the workers that it does not list.
type census struct {
	workers int // how many a scheduler last said that there are
	sampled int // that number when this one last asked for more peers; zero once it has lost a member
}

// Doubt has a member called at the next tick, and dropped within seconds if it does not answer.
// It is for a caller that has its own reason to think that the member has failed. It never blocks.
func (n *Node) Doubt(id uint64) {
	n.view.mu.Lock()
	defer n.view.mu.Unlock()
	if p := n.view.peers[id]; p != nil {
		p.wait = 0
	}
}

// tickPhase is shared by the members in a process, so that one wake serves them all.
var tickPhase = rand.N(time.Hour)

// keepTime does what is due at each tick.
func (n *Node) keepTime(tick time.Duration) {
	for {
		n.callRoll()
		n.heal()
		// A late tick is not followed by an early one, which would leave no time for answers.
		soonest := time.Duration(time.Now().UnixNano()) + tickPhase + tick/2
		if !sleep(n.ctx, tick/2+tick-soonest%tick) {
			return
		}
	}
}

func (n *Node) callRoll() {
	for _, id := range n.view.tick() {
		if n.cfg.Vouch == nil || !n.cfg.Vouch(id) {
			n.view.dropIfSilent(id)
		}
	}
}

// sizeLocked is how many workers the cluster has.
func (v *view) sizeLocked() int {
	if v.self.Role == Scheduler {
		return len(v.workers)
	}
	return max(v.census.workers, len(v.workers)+1)
}

// paceLocked is the most ticks between a scheduler's calls to a worker.
func (v *view) paceLocked() int { return min(1+v.sizeLocked()/callsPerTick, longestPace) }

// waitLocked is the ticks for which a member that has just spoken is left alone.
func (v *view) waitLocked(role Role) int {
	pace := v.paceLocked()
	switch {
	case v.pooled(role):
		return 1
	case v.self.Role == Scheduler:
		return pace - rand.N(1+pace/4) // or workers that joined together would stay in step
	case role == Scheduler:
		return pace + 2 // it should call first
	}
	return 1 + rand.N(2*pace*len(v.workers)) // one peer in each pace, on average
}

// patienceLocked is the calls that a member may miss. In a large cluster, a burst can keep answers waiting for longer.
func (v *view) patienceLocked() int { return dropAfter + v.paceLocked()/2 }

func (v *view) silentLocked(p *peer) bool { return p.missed >= v.patienceLocked() && !v.pooled(p.Role) }

// tick calls the members that are due, and returns those that have been silent for long enough to be dropped.
func (v *view) tick() (silent []uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	stranded := v.self.Role == Worker && !slices.ContainsFunc(v.schedulers, (*peer).seemsWell)
	if stranded && len(v.workers) > 0 { // a peer may know of a scheduler
		v.workers[rand.N(len(v.workers))].wait = 0
	}
	for _, list := range [][]*peer{v.schedulers, v.workers} {
		for _, p := range list {
			if p.wait = max(0, p.wait-1); p.wait > 0 {
				continue
			}
			v.callLocked(p)
			if v.self.Role == Worker && p.Role == Scheduler && p.missed == v.patienceLocked()-unwellAfter {
				v.out.wantExchange(p.gossip) // perhaps only datagrams do not get through
			}
			if v.silentLocked(p) {
				silent = append(silent, p.ID)
			}
		}
	}
	return silent
}

func (v *view) dropIfSilent(id uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if p := v.peers[id]; p != nil && p.listed && v.silentLocked(p) {
		v.loseLocked(p)
	}
}

func (v *view) callLocked(p *peer) {
	p.wait, p.callDue = 0, true
	v.postLocked(p)
}

// wordLocked is a call or an answer to a member.
func (v *view) wordLocked(kind byte, to uint64) []byte {
	w := word{to: to, from: v.self.card, workers: v.sizeLocked()}
	if p := v.peers[to]; p != nil {
		w.held = p.sumFor(v.self.Role)
	}
	for _, p := range sample(v.schedulers, namedSchedulers) {
		w.schedulers = append(w.schedulers, p.contact())
	}
	return w.appendTo(append(make([]byte, 0, 256), kind))
}

// hear takes a call or an answer.
func (v *view) hear(w word, isCall bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if w.to != v.self.ID { // it is from the cluster of an earlier run at this address
		if len(v.schedulers) == 0 {
			v.out.wantExchange(w.from.gossip)
		}
		return
	}
	if p := v.meetLocked(w.from, w.workers); p != nil && w.held != v.self.sumFor(p.Role) {
		p.told = 0
		v.postLocked(p)
	}
	if isCall {
		v.noteLocked(kindAnswer, w.from.contact())
	}
	for _, c := range w.schedulers {
		v.seekLocked(c)
	}
	if w.from.Role == Scheduler && v.lacksPeersLocked() && v.census.sampled != v.census.workers {
		v.census.sampled = v.census.workers
		v.out.wantExchange(w.from.gossip)
	}
}

func (v *view) lacksPeersLocked() bool {
	return v.self.Role == Worker && len(v.workers) < min(maxPeers, v.census.workers-1)
}

func (v *view) hasRoomLocked(role Role) bool {
	return v.self.Role == Scheduler || role == Scheduler || len(v.workers) < maxPeers
}

// meetLocked notes that a member has spoken for itself. It returns nil unless that one is now listed.
func (v *view) meetLocked(c card, workers int) *peer {
	if c.Role == Scheduler {
		v.census.workers = max(0, workers)
	}
	p := v.peers[c.ID]
	known := p != nil && p.listed
	switch {
	case p == v.self:
		return nil
	case known:
	case v.pooled(c.Role):
		v.seekLocked(c.contact())
		return nil
	case !v.hasRoomLocked(c.Role):
		return nil
	}
	if p = v.listLocked(c); p == nil {
		return nil
	}
	p.attendance = attendance{wait: v.waitLocked(p.Role)}
	if !known && v.self.Role == Scheduler {
		p.wait = 0 // it may have missed what changed while it joined
	}
	return p
}

// seekLocked gets in touch with a member that another has spoken of, unless it is listed or has left.
func (v *view) seekLocked(c contact) {
	switch p := v.peers[c.id]; {
	case p != nil && (p.listed || p.left), c.addr == v.self.gossip:
	case v.pooled(c.role):
		v.peerLocked(c.id).card = card{Member: Member{ID: c.id, Role: c.role}, gossip: c.addr} // for Join
		v.out.wantExchange(c.addr)
	default:
		v.noteLocked(kindCall, c)
	}
}
