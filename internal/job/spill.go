package job

import (
	"math"
	"slices"
	"sort"

	"github.com/tinylib/msgp/msgp"
)

//msgp:vartuple Spill

// Spill stands for a run of a log's results that is kept elsewhere. It says enough for most searches to pass it by.
type Spill struct {
	First, End      int    // numbers of results
	Lowest, Highest int    // indexes of their tasks
	States          uint32 // a bit for each that some result has
}

// HasAny reports whether a result has one of some states.
func (s *Spill) HasAny(states []State) bool {
	return slices.ContainsFunc(states, func(state State) bool { return s.States&(1<<state) != 0 })
}

// Oldest is a log of the first segments in memory that come to so many bytes. It shares their data.
func (l *Log) Oldest(bytes int) (part Log) {
	for i := 0; i < len(l.Segments) && part.Bytes < bytes; i++ {
		s := l.Segments[i]
		part.Segments, part.Count, part.Bytes = append(part.Segments, s), s.End, part.Bytes+len(s.Data)
	}
	return part
}

// Summary describes the results that are in memory.
func (l *Log) Summary() Spill {
	s := Spill{First: l.FirstInMemory(), End: l.Count, Lowest: math.MaxInt}
	l.each(func(index int, _, afterIndex []byte) bool {
		s.Lowest, s.Highest, s.States = min(s.Lowest, index), max(s.Highest, index), s.States|1<<stateAfter(afterIndex)
		return true
	})
	return s
}

func stateAfter(afterIndex []byte) State {
	afterID, _ := msgp.Skip(afterIndex)
	state, _, _ := msgp.ReadUint8Bytes(afterID)
	return State(state)
}

// Spill lets go of the oldest results in memory, which are now kept elsewhere.
func (l *Log) Spill(s Spill) {
	l.drop(0, s.End)
	l.Spilled = append(l.Spilled, s)
}

// SpillOf is the spill that has a retained result, unless that is in memory.
func (l *Log) SpillOf(result int) (_ Spill, spilled bool) {
	if result >= l.FirstInMemory() {
		return Spill{}, false
	}
	return l.Spilled[sort.Search(len(l.Spilled), func(i int) bool { return l.Spilled[i].End > result })], true
}
