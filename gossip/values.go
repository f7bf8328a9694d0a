package gossip

import (
	"bytes"
	"fmt"
)

const (
	maxKeyBytes   = 128
	maxValueBytes = 1024
	maxKeys       = 1024
)

// Publish sets this member's value for key, and sends it to the members that this one lists.
// It never blocks. Others see versions in order, but may skip some. A member has at most 1,024
// keys of up to 128 bytes, and a value is at most 1,024 bytes.
func (n *Node) Publish(key string, value []byte) error { return n.publish(key, value, false) }

// PublishToSchedulers is Publish for a value that no worker reads. A scheduler that uses it
// saves a datagram for each worker and version.
func (n *Node) PublishToSchedulers(key string, value []byte) error {
	return n.publish(key, value, true)
}

func (n *Node) publish(key string, value []byte, schedulersOnly bool) error {
	switch {
	case n.ctx.Err() != nil:
		return ErrClosed
	case len(key) > maxKeyBytes:
		return fmt.Errorf("gossip: a key of %d bytes is over the limit of %d; shorten it", len(key), maxKeyBytes)
	case len(value) > maxValueBytes:
		return fmt.Errorf("gossip: the value of %q has %d bytes, over the limit of %d; split it among keys", key, len(value), maxValueBytes)
	}
	return n.view.publish(key, append([]byte{}, value...), schedulersOnly)
}

// Value returns a copy of the newest known value that a listed member, which
// may be this one, has published for key. It returns nil if there is none.
func (n *Node) Value(from uint64, key string) []byte {
	return n.view.value(ref{from, key})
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

// publish numbers the versions of all keys in one sequence, so that one number says what a member has been sent.
func (v *view) publish(key string, data []byte, schedulersOnly bool) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.self.store(record{ref{v.self.ID, key}, v.version + 1, schedulersOnly, data}) {
		return fmt.Errorf("gossip: no room for %q: a member has at most %d keys; reuse one", key, maxKeys)
	}
	v.version++
	v.out.published = v.out.published || !schedulersOnly
	v.hasMail.raise()
	return nil
}

// merge keeps the records in b that are newer than ours.
func (v *view) merge(b []byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.mergeLocked(b)
}

func (v *view) mergeLocked(b []byte) {
	for r := range records(b) {
		if r.from != v.self.ID && r.isFor(v.self.Role) && v.peerLocked(r.from).store(r) {
			v.newValues[r.ref] = struct{}{}
			v.hasNews.raise()
		}
	}
}

func (p *peer) store(r record) bool {
	old, known := p.values[r.key]
	if r.version <= old.version || !known && len(p.values) >= maxKeys {
		return false
	}
	if p.values == nil {
		p.values = map[string]record{}
	}
	p.values[r.key] = r
	return true
}

func (p *peer) appendValues(b []byte) []byte {
	for _, r := range p.values {
		b = r.appendTo(b)
	}
	return b
}

// sumFor adds up the versions of the values that a role reads. They only rise, so a reader whose sum is the writer's has them all.
func (p *peer) sumFor(reader Role) (sum uint64) {
	for _, r := range p.values {
		if r.isFor(reader) {
			sum += r.version
		}
	}
	return sum
}

// packetsAfter encodes the values that a role reads, and that are later than a version.
func (p *peer) packetsAfter(version uint64, reader Role) (packets [][]byte) {
	for _, r := range p.values {
		if r.version <= version || !r.isFor(reader) {
			continue
		}
		if len(packets) == 0 || len(packets[len(packets)-1])+r.size() > packetBytes {
			packets = append(packets, append(make([]byte, 0, 1+r.size()), kindValues))
		}
		packets[len(packets)-1] = r.appendTo(packets[len(packets)-1])
	}
	return packets
}
