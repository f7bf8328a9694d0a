package job

import (
	"slices"
	"sort"

	"github.com/tinylib/msgp/msgp"
)

//msgp:vartuple Log Segment
//msgp:ignore Cursor

const (
	segmentBytes = 64 << 10
	smallResult  = 32 // bytes, without its strings
)

// Log is a job's results in order of completion, encoded as they travel. That is compact,
// holds nothing for the garbage collector to trace, and is sent without being touched.
type Log struct {
	Segments []Segment
	Count    int
	Bytes    int     // in memory
	Spilled  []Spill // the results just before the segments
}

// Segment is a run of a log's results.
type Segment struct {
	First, End int // numbers of results
	Data       []byte
}

// Cursor is a reader's place in a log.
type Cursor struct {
	Next   int
	offset int // a short cut to it within its segment, or zero
}

// Append adds a result of a job with so many tasks.
func (l *Log) Append(r *Result, tasks int) {
	if l.full() {
		// The encoder grows a buffer that lacks room for the largest form of each field.
		room := min(segmentBytes, (tasks-l.Count-1)*(smallResult+len(r.Worker)+len(r.ID))) + r.Msgsize()
		l.Segments = append(l.Segments, Segment{First: l.Count, Data: make([]byte, 0, room)})
	}
	last := &l.Segments[len(l.Segments)-1]
	before := len(last.Data)
	last.Data, _ = r.MarshalMsg(last.Data) // plain fields cannot fail
	l.Count++
	l.Bytes += len(last.Data) - before
	last.End = l.Count
}

func (l *Log) full() bool {
	return len(l.Segments) == 0 || len(l.Segments[len(l.Segments)-1].Data) >= segmentBytes
}

// Clone is a log that shares the results so far, and may grow by itself.
func (l *Log) Clone() Log {
	clone := *l
	clone.Segments, clone.Spilled = slices.Clone(l.Segments), slices.Clip(l.Spilled)
	if n := len(clone.Segments); n > 0 {
		clone.Segments[n-1].Data = slices.Clip(clone.Segments[n-1].Data)
	}
	return clone
}

// First is the number of the oldest retained result.
func (l *Log) First() int {
	if len(l.Spilled) > 0 {
		return l.Spilled[0].First
	}
	return l.FirstInMemory()
}

// FirstInMemory is the number of the oldest result that has been neither trimmed nor spilled.
func (l *Log) FirstInMemory() int {
	if len(l.Segments) == 0 {
		return l.Count
	}
	return l.Segments[0].First
}

// Read returns the results from a cursor to the end of its segment, and moves the cursor. They must be in memory.
func (l *Log) Read(c *Cursor) (data []byte) {
	if c.Next >= l.Count {
		return nil
	}
	s := &l.Segments[sort.Search(len(l.Segments), func(i int) bool { return l.Segments[i].End > c.Next })]
	switch data = s.Data; {
	case c.Next == s.First:
	case c.offset > 0:
		data = data[c.offset:]
	default:
		for range c.Next - s.First {
			data, _ = msgp.Skip(data) // Append wrote it
		}
	}
	*c = Cursor{Next: s.End, offset: len(s.Data)}
	return data
}

// Trim drops the oldest segments that end by the given result, until the log is within a size.
// It reports whether it dropped any, and then the spills have gone too.
func (l *Log) Trim(size, upTo int) (trimmed bool) {
	trimmed = l.drop(size, upTo)
	if trimmed {
		l.Spilled = nil
	}
	return trimmed
}

func (l *Log) drop(size, upTo int) (dropped bool) {
	for l.Bytes > size && len(l.Segments) > 0 && l.Segments[0].End <= upTo {
		l.Bytes -= len(l.Segments[0].Data)
		l.Segments[0] = Segment{}
		l.Segments, dropped = l.Segments[1:], true
	}
	return dropped
}

// Before is the number of a result that lies at least so many bytes before the given one, or of the oldest in memory.
func (l *Log) Before(result, bytes int) int {
	i := sort.Search(len(l.Segments), func(i int) bool { return l.Segments[i].End > result })
	for result = l.FirstInMemory(); i > 0 && bytes > 0; bytes -= len(l.Segments[i].Data) {
		i--
		result = l.Segments[i].First
	}
	return result
}
