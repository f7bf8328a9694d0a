package node

import (
	"sort"

	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	segmentBytes = 64 << 10
	smallResult  = 22 // bytes, without its strings
)

// resultLog is a job's results in order of completion, encoded as they travel. That is compact,
// holds nothing for the garbage collector to trace, and is sent without being touched.
type resultLog struct {
	segments []segment
	count    int
	bytes    int // retained
}

type segment struct {
	first, end int // numbers of results
	data       []byte
}

// cursor is a reader's place. Offset is a short cut to it within its segment, or zero.
type cursor struct{ next, offset int }

// append adds a result of a job with so many tasks.
func (l *resultLog) append(r *job.Result, tasks int) {
	if n := len(l.segments); n == 0 || len(l.segments[n-1].data) >= segmentBytes {
		// The encoder grows a buffer that lacks room for the largest form of each field.
		room := min(segmentBytes, (tasks-l.count-1)*(smallResult+len(r.Worker)+len(r.ID))) + r.Msgsize()
		l.segments = append(l.segments, segment{first: l.count, data: make([]byte, 0, room)})
	}
	last := &l.segments[len(l.segments)-1]
	before := len(last.data)
	last.data, _ = r.MarshalMsg(last.data) // plain fields cannot fail
	l.count++
	l.bytes += len(last.data) - before
	last.end = l.count
}

// first is the number of the oldest retained result.
func (l *resultLog) first() int {
	if len(l.segments) == 0 {
		return l.count
	}
	return l.segments[0].first
}

// read returns the results from a cursor to the end of its segment, and moves the cursor.
func (l *resultLog) read(c *cursor) (data []byte) {
	if c.next >= l.count {
		return nil
	}
	s := &l.segments[sort.Search(len(l.segments), func(i int) bool { return l.segments[i].end > c.next })]
	switch data = s.data; {
	case c.next == s.first:
	case c.offset > 0:
		data = data[c.offset:]
	default:
		for range c.next - s.first {
			data, _ = msgp.Skip(data) // append wrote it
		}
	}
	*c = cursor{next: s.end, offset: len(s.data)}
	return data
}

// trim drops the oldest segments that end by the given result, until the log is within a size.
func (l *resultLog) trim(size, upTo int) {
	for l.bytes > size && len(l.segments) > 0 && l.segments[0].end <= upTo {
		l.bytes -= len(l.segments[0].data)
		l.segments[0] = segment{}
		l.segments = l.segments[1:]
	}
}
