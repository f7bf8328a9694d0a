package gossip

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

const (
	maxKeyBytes   = 128
	maxValueBytes = 1024
	maxKeys       = 1024

	// Each member passes a new version to fanout others in each of rumourRounds
	// rounds, so it misses a given member with a chance of about e^-12.
	fanout       = 4
	rumourRounds = 3
	roundGap     = 50 * time.Millisecond
	// A round is at most this many datagrams of this size. The rest waits.
	roundPackets = 4
	packetBytes  = 1300
)

// Publish sets this member's value for key and spreads it. It never blocks.
// Others see versions in order, but may skip some. A member has at most 1,024
// keys of up to 128 bytes, and a value is at most 1,024 bytes.
func (n *Node) Publish(key string, value []byte) error {
	switch {
	case n.ctx.Err() != nil:
		return ErrClosed
	case len(key) > maxKeyBytes:
		return fmt.Errorf("gossip: a key of %d bytes is over the limit of %d; shorten it", len(key), maxKeyBytes)
	case len(value) > maxValueBytes:
		return fmt.Errorf("gossip: the value of %q has %d bytes, over the limit of %d; split it among keys", key, len(value), maxValueBytes)
	}
	return n.view.publish(key, append([]byte{}, value...))
}

// Value returns a copy of the newest known value that a current member, which
// may be this one, has published for key. It returns nil if there is none.
func (n *Node) Value(from uint64, key string) []byte {
	return n.view.value(ref{from, key})
}

// spread sends new versions on. It does not use memberlist's broadcast queue,
// where values wait for the next tick and get only the room that news of
// members leaves, which after a join to a large cluster is none for seconds.
func (n *Node) spread() {
	for n.await(n.view.hasRumours) {
		others := n.view.others()
		if len(others) == 0 {
			continue
		}
		packets := n.view.takeRumours()
		for _, packet := range packets {
			for _, to := range others[:min(fanout, len(others))] {
				n.send(to, packet)
			}
		}
		if len(packets) > 0 {
			sleep(n.ctx, roundGap)
		}
	}
}

func (v *view) value(ref ref) []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	r, _ := v.valueLocked(ref)
	return bytes.Clone(r.data)
}

func (v *view) valueLocked(ref ref) (record, bool) {
	p := v.peers[ref.from]
	if p == nil || !p.live() {
		return record{}, false
	}
	r, ok := p.values[ref.key]
	return r, ok
}

func (v *view) publish(key string, data []byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := v.peerLocked(v.self)
	if !v.storeLocked(p, record{ref{v.self, key}, p.values[key].version + 1, data}) {
		return fmt.Errorf("gossip: no room for %q: a member has at most %d keys; reuse one", key, maxKeys)
	}
	return nil
}

// merge keeps the records in b that are newer than ours, and passes them on.
func (v *view) merge(b []byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for r := range records(b) {
		if r.from != v.self && v.storeLocked(v.peerLocked(r.from), r) {
			v.newValues[r.ref] = struct{}{}
			v.hasNews.raise()
		}
	}
}

func (v *view) storeLocked(p *peer, r record) bool {
	old, known := p.values[r.key]
	if r.version <= old.version || !known && len(p.values) >= maxKeys {
		return false
	}
	p.values[r.key] = r
	v.rumours[r.ref] = 0
	v.hasRumours.raise()
	return true
}

// snapshot encodes every value of every live member.
func (v *view) snapshot() []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	var b []byte
	for _, p := range v.peers {
		if p.live() {
			for _, r := range p.values {
				b = r.appendTo(b)
			}
		}
	}
	return b
}

// takeRumours returns the datagrams of one round, least-sent values first. A
// rumour only names its value, so what is sent is always the newest version.
func (v *view) takeRumours() (packets [][]byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var byRounds [rumourRounds][]ref
	for ref, rounds := range v.rumours {
		byRounds[rounds] = append(byRounds[rounds], ref)
	}
	for _, ref := range slices.Concat(byRounds[:]...) {
		var r record
		if p := v.peers[ref.from]; p != nil {
			r = p.values[ref.key]
		}
		if r.version == 0 { // its writer has gone
			delete(v.rumours, ref)
			continue
		}
		if len(packets) == 0 || len(packets[len(packets)-1])+r.size() > packetBytes {
			if len(packets) == roundPackets {
				break
			}
			packets = append(packets, []byte{kindValues})
		}
		packets[len(packets)-1] = r.appendTo(packets[len(packets)-1])
		if v.rumours[ref]++; v.rumours[ref] == rumourRounds {
			delete(v.rumours, ref)
		}
	}
	if len(v.rumours) > 0 {
		v.hasRumours.raise()
	}
	return packets
}
