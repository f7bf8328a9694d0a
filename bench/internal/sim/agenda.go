package sim

import "github.com/harrier-sched/harrier/internal/core/proto"

// agenda is a heap of items that fall due at any time. Unlike a pq.Queue it keeps the times beside
// each other, so sifting touches no item: with 100,000 workers, each touch would miss the cache.
type agenda[T any] struct{ items []timed[T] }

const fanOut = 4

// next is when the first item is due.
func (a *agenda[T]) next() proto.Time {
	if len(a.items) == 0 {
		return proto.Never
	}
	return a.items[0].due
}

func (a *agenda[T]) push(due proto.Time, item T) {
	at := len(a.items)
	a.items = append(a.items, timed[T]{})
	for parent := (at - 1) / fanOut; at > 0 && due < a.items[parent].due; parent = (at - 1) / fanOut {
		a.items[at], at = a.items[parent], parent
	}
	a.items[at] = timed[T]{due, item}
}

func (a *agenda[T]) pop() T {
	end := len(a.items) - 1
	first, last, at := a.items[0].item, a.items[end], 0
	for child := 1; child < end; child = at*fanOut + 1 {
		for other, stop := child+1, min(child+fanOut, end); other < stop; other++ {
			if a.items[other].due < a.items[child].due {
				child = other
			}
		}
		if last.due <= a.items[child].due {
			break
		}
		a.items[at], at = a.items[child], child
	}
	a.items[at] = last
	a.items = a.items[:end]
	return first
}
