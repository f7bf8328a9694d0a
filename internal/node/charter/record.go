// Package charter is the record that every scheduler of a cluster keeps whole: text under keys, such as the settings that
// were changed while it ran. It needs no leader and no data folder. Of two values of a key the later holds,
// so schedulers that have heard of the same amendments agree, in whatever order they heard.
package charter

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// These limits keep the whole record within half of a frame.
const (
	maxKeys       = 20_000
	maxKeyBytes   = 256
	maxValueBytes = 1024
)

// Record is the charter at one moment. It never changes, and a nil one is empty.
// No key is ever dropped, since a scheduler that was away would bring its old value back.
type Record struct {
	byKey  map[string]wire.Amendment
	digest uint64 // the sum of the amendments' hashes
}

// Entry is a key that has a value.
type Entry struct {
	Key, Value string
	Written    time.Time
}

// Get is empty for a key that is not set.
func (r *Record) Get(key string) string { return r.amendments()[key].Value }

// Under is the entries whose keys have a prefix, in order.
func (r *Record) Under(prefix string) (entries []Entry) {
	for key, a := range r.amendments() {
		if a.Value != "" && strings.HasPrefix(key, prefix) {
			entries = append(entries, Entry{key, a.Value, time.Unix(0, a.At)})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Key, b.Key) })
	return entries
}

// Digest is the same for records that have the same amendments, and zero for an empty one.
func (r *Record) Digest() uint64 {
	if r == nil {
		return 0
	}
	return r.digest
}

func (r *Record) amendments() map[string]wire.Amendment {
	if r == nil {
		return nil
	}
	return r.byKey
}

func (r *Record) all() []wire.Amendment {
	return slices.SortedFunc(maps.Values(r.amendments()), func(a, b wire.Amendment) int { return cmp.Compare(a.Key, b.Key) })
}

// lacks reports whether an amendment would change the record.
func (r *Record) lacks(a wire.Amendment) bool {
	held, has := r.amendments()[a.Key]
	return !has || cmp.Or(cmp.Compare(a.At, held.At), cmp.Compare(a.Writer, held.Writer), cmp.Compare(a.Value, held.Value)) > 0
}

// with is the record itself if it lacks none of the amendments.
func (r *Record) with(amendments []wire.Amendment) *Record {
	if !slices.ContainsFunc(amendments, r.lacks) {
		return r
	}
	next := &Record{byKey: make(map[string]wire.Amendment, len(r.amendments())+1), digest: r.Digest()}
	maps.Copy(next.byKey, r.amendments())
	for _, a := range amendments {
		if !next.lacks(a) {
			continue
		}
		if held, has := next.byKey[a.Key]; has {
			next.digest -= hash(held)
		}
		next.byKey[a.Key] = a
		next.digest += hash(a)
	}
	return next
}

func hash(a wire.Amendment) uint64 {
	mark := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(a.At)), uint64(a.Writer))
	return xxhash.Sum64(append(mark, a.Key+"\x00"+a.Value...))
}

// draft makes amendments that replace what the record has, even if that was written by a clock that is ahead.
func (r *Record) draft(values map[string]string, writer proto.NodeID, now time.Time) (drafted []wire.Amendment, err error) {
	added := 0
	for key, value := range values {
		if key == "" || len(key) > maxKeyBytes || len(value) > maxValueBytes || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, job.Errorf(job.Invalid, "%.100q cannot be recorded: a name may have %d bytes of UTF-8, and a value %d", key, maxKeyBytes, maxValueBytes)
		}
		held, has := r.amendments()[key]
		if !has {
			added++
		}
		drafted = append(drafted, wire.Amendment{Key: key, Value: value, At: max(now.UnixNano(), held.At+1), Writer: writer})
	}
	if added > 0 && len(r.amendments())+added > maxKeys {
		return nil, errFull
	}
	return drafted, nil
}

var errFull = &job.Error{Code: job.TooLarge, Message: fmt.Sprintf(
	"the cluster would record over %d settings and tokens, counting those that were unset or revoked; only those that it has can still change", maxKeys)}
