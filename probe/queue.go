package probe

import (
	"slices"
	"time"
)

// Rank orders waiting work: by priority, then by the time at which it is due.
type Rank struct {
	Priority int
	Due      time.Duration
}

// Before reports whether r is served ahead of other.
func (r Rank) Before(other Rank) bool {
	if r.Priority != other.Priority {
		return r.Priority > other.Priority
	}
	return r.Due < other.Due
}

// Queue holds a worker's reservations in order of arrival. The zero value is empty.
// The pointers and slices that it returns are good until the next Add or Remove.
type Queue[R any] struct{ reservations []R }

// All is the reservations, oldest first.
func (q *Queue[R]) All() []R { return q.reservations }

// Add puts a reservation last.
func (q *Queue[R]) Add(r R) { q.reservations = append(q.reservations, r) }

// First is the oldest reservation that matches, or nil.
func (q *Queue[R]) First(match func(*R) bool) *R {
	for i := range q.reservations {
		if r := &q.reservations[i]; match(r) {
			return r
		}
	}
	return nil
}

// Best is the best-ranked of the reservations for which rank reports true, or nil.
// The oldest wins a tie.
func (q *Queue[R]) Best(rank func(*R) (Rank, bool)) (best *R) {
	var toBeat Rank
	for i := range q.reservations {
		if r, ok := rank(&q.reservations[i]); ok && (best == nil || r.Before(toBeat)) {
			best, toBeat = &q.reservations[i], r
		}
	}
	return best
}

// Remove drops the reservations that match.
func (q *Queue[R]) Remove(match func(*R) bool) {
	kept := 0
	for i := range q.reservations {
		if match(&q.reservations[i]) {
			continue
		}
		if kept < i {
			q.reservations[kept] = q.reservations[i]
		}
		kept++
	}
	q.reservations = slices.Delete(q.reservations, kept, len(q.reservations))
}
