// Package pq is a priority queue whose items know their place, so that changing or removing one
// is cheap. Unlike container/heap it is typed and takes no allocation per item.
package pq

// Place is where an item stands in a queue. The zero value is "not queued".
type Place int

// Queued reports whether the item is in a queue.
func (p Place) Queued() bool { return p != 0 }

// Item is what a Queue holds, usually a pointer.
type Item[T any] interface {
	Before(other T) bool
	Place() *Place
}

// Queue keeps its first item at hand. The zero value is empty.
type Queue[T Item[T]] struct{ items []T }

// Len is the number of items.
func (q *Queue[T]) Len() int { return len(q.items) }

// First is the item before all others, or the zero value.
func (q *Queue[T]) First() (first T) {
	if len(q.items) > 0 {
		first = q.items[0]
	}
	return first
}

// Set adds the item, or moves it after its order has changed.
func (q *Queue[T]) Set(item T) {
	if !item.Place().Queued() {
		q.items = append(q.items, item)
		*item.Place() = Place(len(q.items))
	}
	q.sift(item, int(*item.Place())-1)
}

// Remove takes the item out, if it is queued.
func (q *Queue[T]) Remove(item T) {
	at, end := int(*item.Place())-1, len(q.items)-1
	if at < 0 {
		return
	}
	*item.Place() = 0
	last := q.items[end]
	clear(q.items[end:])
	q.items = q.items[:end]
	if at < end {
		q.sift(last, at)
	}
}

func (q *Queue[T]) sift(item T, at int) {
	for at > 0 && item.Before(q.items[(at-1)/2]) {
		q.put(q.items[(at-1)/2], at)
		at = (at - 1) / 2
	}
	for child := 2*at + 1; child < len(q.items); child = 2*at + 1 {
		if child+1 < len(q.items) && q.items[child+1].Before(q.items[child]) {
			child++
		}
		if !q.items[child].Before(item) {
			break
		}
		q.put(q.items[child], at)
		at = child
	}
	q.put(item, at)
}

func (q *Queue[T]) put(item T, at int) {
	q.items[at] = item
	*item.Place() = Place(at + 1)
}
