// Package reuse keeps the memory of slices for their next use.
package reuse

// Emptied keeps a scratch slice's memory, unless one burst has made it huge.
func Emptied[T any](s []T) []T {
	if cap(s) > 1<<14 {
		return nil
	}
	clear(s)
	return s[:0]
}

// Empty is like Emptied, and writes nothing if the slice is empty already.
func Empty[T any](s *[]T) {
	if len(*s) > 0 {
		*s = Emptied(*s)
	}
}

// Slices keeps the slices of batches of tiny tasks for the next batches. Fresh memory is cold, and
// would be a good part of what such a task costs. The zero value is empty.
type Slices[T any] struct{ free [][]T }

const (
	maxKept  = 8
	smallest = 16 // a batch would outgrow a smaller one
	largest  = 1024
)

// Get is an empty slice with room for so many.
func (s *Slices[T]) Get(room int) (slice []T) {
	if last := len(s.free) - 1; last >= 0 {
		slice, s.free[last], s.free = s.free[last], nil, s.free[:last]
	}
	if cap(slice) < room {
		return make([]T, 0, room)
	}
	return slice
}

// Put takes a slice that nothing uses any more.
func (s *Slices[T]) Put(slice []T) {
	if len(s.free) < maxKept && smallest <= cap(slice) && cap(slice) <= largest {
		s.free = append(s.free, Emptied(slice))
	}
}
