package gossip

import (
	"encoding/binary"
	"iter"

	"github.com/tinylib/msgp/msgp"
)

// A message is one of these bytes and then its body. Unknown kinds are ignored.
const (
	kindValues  = 1 // records, end to end
	kindGoodbye = 2 // the id of a member that is leaving
)

// record is one version of one member's value. Its data is never modified.
type record struct {
	ref
	version uint64
	data    []byte
}

// ref names a value.
type ref struct {
	from uint64
	key  string
}

// size is at least the length of the encoded record.
func (r record) size() int {
	return 2*msgp.Uint64Size + msgp.StringPrefixSize + len(r.key) + msgp.BytesPrefixSize + len(r.data)
}

func (r record) appendTo(b []byte) []byte {
	b = msgp.AppendUint64(b, r.from)
	b = msgp.AppendString(b, r.key)
	b = msgp.AppendUint64(b, r.version)
	return msgp.AppendBytes(b, r.data)
}

// records yields copies of the records in b, up to the first that is malformed.
func records(b []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		for len(b) > 0 {
			var r record
			var data []byte
			var err error
			if r.from, b, err = msgp.ReadUint64Bytes(b); err != nil {
				return
			}
			if r.key, b, err = msgp.ReadStringBytes(b); err != nil || len(r.key) > maxKeyBytes {
				return
			}
			if r.version, b, err = msgp.ReadUint64Bytes(b); err != nil {
				return
			}
			if data, b, err = msgp.ReadBytesZC(b); err != nil || len(data) > maxValueBytes {
				return
			}
			r.data = append([]byte{}, data...)
			if !yield(r) {
				return
			}
		}
	}
}

func goodbye(id uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{kindGoodbye}, id)
}
