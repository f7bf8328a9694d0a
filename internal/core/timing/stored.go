package timing

import (
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/internal/job"
)

// A stored history is a series of MessagePack values: its format, a checksum of the rest, and then records to the end.
// A record is a key and a count. After a count of zero comes a like's use, and after any other so many samples of a family.
// The hashes of likeness.go are a part of the format.
const storedFormat = 1

var errDamaged = errors.New("it is damaged")

// Encode gives the history as it is stored.
func (h *History) Encode() []byte {
	var body []byte
	for like, used := range h.likes.all {
		body = appendUse(msgp.AppendInt(msgp.AppendUint64(body, uint64(like)), 0), used)
	}
	for f, samples := range h.families.all {
		body = msgp.AppendInt(msgp.AppendUint64(body, uint64(f)), len(samples))
		for _, s := range samples {
			for _, trait := range [...]uint32{s.program, s.size, s.resources} {
				body = msgp.AppendUint32(body, trait)
			}
			body = appendUse(msgp.AppendDuration(body, s.timeout), s.use)
		}
	}
	return append(msgp.AppendUint64(msgp.AppendInt(nil, storedFormat), xxhash.Sum64(body)), body...)
}

func appendUse(b []byte, u use) []byte {
	return msgp.AppendInt64(msgp.AppendDuration(msgp.AppendDuration(b, u.took), u.cpu), u.peak)
}

// Decode adds a stored history to this one.
func (h *History) Decode(data []byte) error {
	r := reader{rest: data}
	if format := read(&r, msgp.ReadIntBytes); format > storedFormat {
		return fmt.Errorf("it has format %d, and this program reads format %d", format, storedFormat)
	}
	if sum := read(&r, msgp.ReadUint64Bytes); r.failed || sum != xxhash.Sum64(r.rest) {
		return errDamaged
	}
	for len(r.rest) > 0 && !r.failed {
		key, count := read(&r, msgp.ReadUint64Bytes), read(&r, msgp.ReadUint8Bytes)
		if count == 0 {
			if used := r.use(); !r.failed {
				h.addLike(Likeness(key), used)
			}
		}
		for range count {
			var s sample
			for _, trait := range [...]*uint32{&s.program, &s.size, &s.resources} {
				*trait = read(&r, msgp.ReadUint32Bytes)
			}
			s.timeout = read(&r, msgp.ReadDurationBytes)
			if s.use = r.use(); !r.failed {
				h.add(family(key), s)
			}
		}
	}
	if r.failed {
		return errDamaged
	}
	return nil
}

type reader struct {
	rest   []byte
	failed bool
}

func read[T any](r *reader, next func([]byte) (T, []byte, error)) T {
	value, rest, err := next(r.rest)
	r.rest, r.failed = rest, r.failed || err != nil
	return value
}

func (r *reader) use() use {
	u := use{took: read(r, msgp.ReadDurationBytes), cpu: read(r, msgp.ReadDurationBytes), peak: read(r, msgp.ReadInt64Bytes)}
	r.failed = r.failed || u.took <= 0 || u.cpu < 0 || u.peak < 0
	u.took = min(u.took, job.MaxDuration)
	return u
}
