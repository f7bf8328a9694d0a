package gossip

import (
	"iter"
	"net/netip"

	"github.com/tinylib/msgp/msgp"
)

// A message is one of these bytes and then its body. Unknown kinds are ignored.
const (
	kindValues   = 1 // records, end to end
	kindGoodbye  = 2 // the id of a member that is leaving
	kindCall     = 3 // a word that wants an answer
	kindAnswer   = 4 // a word that does not
	kindRoll     = 5 // a state with some of a scheduler's workers, for a new scheduler
	kindLastRoll = 6 // the same, with the last of them
)

// card introduces a member.
type card struct {
	Member
	// started orders the runs that have used one address. They share a machine,
	// so it is never compared between clocks.
	started int64
	gossip  netip.AddrPort
}

// contact is how to reach another member.
type contact struct {
	id   uint64
	role Role
	addr netip.AddrPort
}

func (c *card) contact() contact { return contact{c.ID, c.Role, c.gossip} }

// word is a call or an answer.
type word struct {
	to         uint64
	from       card
	workers    int    // how many the sender knows the cluster to have
	held       uint64 // the sum of the versions that the sender has of the receiver's values
	schedulers []contact
}

// state is what a member gives in an exchange.
type state struct {
	from    card
	workers int // as in a word
	others  []card
	records []byte
}

// record is one version of one member's value. Its data is never modified.
type record struct {
	ref
	version        uint64
	schedulersOnly bool
	data           []byte
}

// ref names a value.
type ref struct {
	from uint64
	key  string
}

func (r record) isFor(role Role) bool { return role == Scheduler || !r.schedulersOnly }

// size is at least the length of the encoded record.
func (r record) size() int {
	return 2*msgp.Uint64Size + msgp.BoolSize + msgp.StringPrefixSize + len(r.key) + msgp.BytesPrefixSize + len(r.data)
}

func (r record) appendTo(b []byte) []byte {
	b = msgp.AppendUint64(b, r.from)
	b = msgp.AppendString(b, r.key)
	b = msgp.AppendUint64(b, r.version)
	b = msgp.AppendBool(b, r.schedulersOnly)
	return msgp.AppendBytes(b, r.data)
}

func (c *card) appendTo(b []byte) []byte {
	b = msgp.AppendUint64(b, c.ID)
	b = msgp.AppendString(b, c.Name)
	b = msgp.AppendUint8(b, uint8(c.Role))
	b = msgp.AppendString(b, c.Addr)
	b = msgp.AppendInt(b, c.Slots)
	b = msgp.AppendBool(b, c.Central)
	b = msgp.AppendBool(b, c.Lends)
	b = msgp.AppendInt64(b, c.started)
	return appendAddr(b, c.gossip)
}

func (w *word) appendTo(b []byte) []byte {
	b = msgp.AppendUint64(b, w.to)
	b = w.from.appendTo(b)
	b = msgp.AppendInt(b, w.workers)
	b = msgp.AppendUint64(b, w.held)
	for _, c := range w.schedulers {
		b = appendAddr(msgp.AppendUint64(b, c.id), c.addr)
	}
	return b
}

func (s *state) appendTo(b []byte) []byte {
	b = s.from.appendTo(b)
	b = msgp.AppendInt(b, s.workers)
	b = msgp.AppendInt(b, len(s.others))
	for i := range s.others {
		b = s.others[i].appendTo(b)
	}
	return append(b, s.records...)
}

func appendAddr(b []byte, addr netip.AddrPort) []byte {
	return msgp.AppendUint16(msgp.AppendBytes(b, addr.Addr().AsSlice()), addr.Port())
}

func goodbye(id uint64) []byte { return msgp.AppendUint64([]byte{kindGoodbye}, id) }

// reader takes fields off a message. After one that is malformed, all are zero.
type reader struct {
	rest []byte
	bad  bool
}

func next[T any](r *reader, read func([]byte) (T, []byte, error)) (field T) {
	if r.bad {
		return field
	}
	field, rest, err := read(r.rest)
	r.rest, r.bad = rest, err != nil
	return field
}

func (r *reader) more() bool { return !r.bad && len(r.rest) > 0 }

func (r *reader) require(valid bool) { r.bad = r.bad || !valid }

func (r *reader) addr() netip.AddrPort {
	ip, valid := netip.AddrFromSlice(next(r, msgp.ReadBytesZC))
	r.require(valid)
	return netip.AddrPortFrom(ip, next(r, msgp.ReadUint16Bytes))
}

func (r *reader) card() card {
	c := card{
		Member: Member{
			ID: next(r, msgp.ReadUint64Bytes), Name: next(r, msgp.ReadStringBytes), Role: Role(next(r, msgp.ReadUint8Bytes)),
			Addr: next(r, msgp.ReadStringBytes), Slots: next(r, msgp.ReadIntBytes),
			Central: next(r, msgp.ReadBoolBytes), Lends: next(r, msgp.ReadBoolBytes),
		},
		started: next(r, msgp.ReadInt64Bytes), gossip: r.addr(),
	}
	r.require(c.check() == nil)
	return c
}

func readCard(b []byte) (_ card, ok bool) {
	r := &reader{rest: b}
	c := r.card()
	return c, !r.bad
}

func readWord(b []byte) (_ word, ok bool) {
	r := &reader{rest: b}
	w := word{to: next(r, msgp.ReadUint64Bytes), from: r.card(), workers: next(r, msgp.ReadIntBytes), held: next(r, msgp.ReadUint64Bytes)}
	for r.more() {
		w.schedulers = append(w.schedulers, contact{next(r, msgp.ReadUint64Bytes), Scheduler, r.addr()})
	}
	return w, !r.bad
}

// readState's records point into b.
func readState(b []byte) (_ state, ok bool) {
	r := &reader{rest: b}
	s := state{from: r.card(), workers: next(r, msgp.ReadIntBytes)}
	for left := next(r, msgp.ReadIntBytes); left > 0 && !r.bad; left-- {
		s.others = append(s.others, r.card())
	}
	s.records = r.rest
	return s, !r.bad
}

// records yields copies of the records in b, up to the first that is malformed.
func records(b []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		for r := (&reader{rest: b}); r.more(); {
			rec := record{
				ref:     ref{next(r, msgp.ReadUint64Bytes), next(r, msgp.ReadStringBytes)},
				version: next(r, msgp.ReadUint64Bytes), schedulersOnly: next(r, msgp.ReadBoolBytes), data: next(r, msgp.ReadBytesZC),
			}
			if r.bad || len(rec.key) > maxKeyBytes || len(rec.data) > maxValueBytes {
				return
			}
			rec.data = append([]byte{}, rec.data...)
			if !yield(rec) {
				return
			}
		}
	}
}
