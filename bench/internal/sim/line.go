package sim

import "github.com/harrier-sched/harrier/internal/core/proto"

// line delays every item by the same time, so they leave in order and need no heap.
type line[T any] struct {
	delay proto.Time
	items []timed[T]
	head  int
}

type timed[T any] struct {
	due  proto.Time
	item T
}

func (l *line[T]) push(now proto.Time, item T) {
	if len(l.items) == cap(l.items) && l.head > len(l.items)/2 {
		left := copy(l.items, l.items[l.head:])
		clear(l.items[left:])
		l.items, l.head = l.items[:left], 0
	}
	l.items = append(l.items, timed[T]{now + l.delay, item})
}

// next is when the first item is due.
func (l *line[T]) next() proto.Time {
	if l.head == len(l.items) {
		return proto.Never
	}
	return l.items[l.head].due
}

func (l *line[T]) pop() T {
	item := l.items[l.head].item
	l.items[l.head] = timed[T]{}
	l.head++
	if l.head == len(l.items) {
		l.items, l.head = l.items[:0], 0
	}
	return item
}
