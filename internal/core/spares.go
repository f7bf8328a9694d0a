package core

// spares keeps the slices of batches of tiny tasks for the next batches. Fresh memory is cold, and
// would be a good part of what such a task costs.
type spares[T any] struct{ free [][]T }

const (
	maxSpares     = 8
	smallestSpare = 16 // so that a batch does not outgrow the slice of a single task
	largestSpare  = 1024
)

// get is an empty slice with room for so many.
func (s *spares[T]) get(room int) (slice []T) {
	if last := len(s.free) - 1; last >= 0 && room >= smallestSpare {
		slice, s.free[last], s.free = s.free[last], nil, s.free[:last]
	}
	if cap(slice) < room {
		return make([]T, 0, room)
	}
	return slice
}

func (s *spares[T]) put(slice []T) {
	if len(s.free) < maxSpares && smallestSpare <= cap(slice) && cap(slice) <= largestSpare {
		s.free = append(s.free, emptied(slice))
	}
}

// Reuse takes back the memory of a message that the shell has encoded, and keeps no longer.
func (s *Scheduler) Reuse(m Message) {
	switch m := m.(type) {
	case *Probe:
		s.spareTasks.put(m.Tasks)
	case *Grant:
		s.spareTasks.put(m.Tasks)
	}
}

// Reuse is like [Scheduler.Reuse].
func (w *Worker) Reuse(m Message) {
	if r, ok := m.(*Report); ok {
		w.spareOutcomes.put(r.Outcomes)
	}
}
