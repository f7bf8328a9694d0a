package fleet

import (
	"iter"
	"math/bits"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Catalog keeps unlike work in order, and finds the first that a worker can run without looking at
// all that it cannot. It is a treap, in which each entry knows the bounds of all beneath it.
// The zero value is empty.
type Catalog[T Item[T]] struct {
	root  *Entry[T]
	added uint64
}

// Item is what a Catalog holds.
type Item[T any] interface {
	Before(other T) bool
	Bounds() Bounds
}

// Entry is an item's place in a catalog. The item's order and bounds must not change while it is there.
type Entry[T Item[T]] struct {
	item     T
	listed   bool
	up       *Entry[T]
	children [2]*Entry[T] // before, after
	weight   uint64       // no less than the children's
	below    Bounds       // of itself and all beneath it
	version  uint64       // of the fleet, when those were worked out; zero if they are stale
}

// Bounds is the least that any of some tasks asks for. Its slices are shared, and never changed.
type Bounds struct {
	workers set        // that could run at least one
	Size    proto.Kind // the smallest amount of each resource
	Job     any        // if they all have the same
}

// Admit reports whether a worker could run at least one of the tasks.
func (b *Bounds) Admit(v *Worker) bool { return !v.gone && b.workers.has(v.Number) }

// Listed reports whether the item is in a catalog.
func (e *Entry[T]) Listed() bool { return e.listed }

// Add puts an item in its place.
func (c *Catalog[T]) Add(e *Entry[T], item T) {
	c.added++
	*e = Entry[T]{item: item, listed: true, weight: scramble(c.added)}
	link := &c.root
	for *link != nil {
		e.up = *link
		e.up.version = 0
		if item.Before(e.up.item) {
			link = &e.up.children[0]
		} else {
			link = &e.up.children[1]
		}
	}
	*link = e
	for e.up != nil && e.up.weight < e.weight {
		c.raise(e)
	}
}

// scramble stands in for a random number, which would disturb the scheduler's own draws.
func scramble(n uint64) uint64 {
	high, low := bits.Mul64(n*0x9e3779b97f4a7c15, n^0xbf58476d1ce4e5b9)
	return high ^ low
}

// Remove takes an item out, if it is there.
func (c *Catalog[T]) Remove(e *Entry[T]) {
	if !e.listed {
		return
	}
	for e.children != [2]*Entry[T]{} {
		heavier := e.children[0]
		if other := e.children[1]; heavier == nil || other != nil && other.weight > heavier.weight {
			heavier = other
		}
		c.raise(heavier)
	}
	*c.linkTo(e) = nil
	for above := e.up; above != nil; above = above.up {
		above.version = 0
	}
	*e = Entry[T]{}
}

func (c *Catalog[T]) linkTo(e *Entry[T]) **Entry[T] {
	if e.up == nil {
		return &c.root
	}
	return &e.up.children[e.side()]
}

func (e *Entry[T]) side() int {
	if e.up.children[0] == e {
		return 0
	}
	return 1
}

// raise turns an entry's parent into its child, and keeps the order.
func (c *Catalog[T]) raise(e *Entry[T]) {
	parent, side := e.up, e.side()
	inner := e.children[1-side]
	*c.linkTo(parent) = e
	e.up, e.children[1-side], e.version = parent.up, parent, 0
	parent.up, parent.children[side], parent.version = e, inner, 0
	if inner != nil {
		inner.up = parent
	}
}

// Matching yields, in order, the items whose bounds pass a test. Whatever passes must still pass with
// more workers, a smaller size or no job.
func (c *Catalog[T]) Matching(f *Fleet, test func(Bounds) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		// The first most often passes, and then no bounds need be worked out.
		first := c.root
		for first != nil && first.children[0] != nil {
			first = first.children[0]
		}
		if first != nil && (!test(first.item.Bounds()) || yield(first.item)) {
			c.root.visit(first, f.version, test, yield)
		}
	}
}

func (e *Entry[T]) visit(skip *Entry[T], version uint64, test func(Bounds) bool, yield func(T) bool) (goOn bool) {
	if e == nil || !test(e.bounds(version)) {
		return true
	}
	return e.children[0].visit(skip, version, test, yield) &&
		(e == skip || !test(e.item.Bounds()) || yield(e.item)) &&
		e.children[1].visit(skip, version, test, yield)
}

func (e *Entry[T]) bounds(version uint64) Bounds {
	if e.version != version {
		e.below, e.version = e.item.Bounds(), version
		for _, child := range e.children {
			if child != nil {
				e.below.widen(child.bounds(version))
			}
		}
	}
	return e.below
}

func (b *Bounds) widen(other Bounds) {
	b.workers = b.workers.union(other.workers)
	b.Size.Slots, b.Size.Resources = min(b.Size.Width(), other.Size.Width()), least(b.Size.Resources, other.Size.Resources)
	if b.Job != other.Job {
		b.Job = nil
	}
}

// least is the smaller amount of each resource.
func least(a, b job.Resources) job.Resources {
	switch {
	case b.Holds(a, 1) == 1:
		return a
	case a.Holds(b, 1) == 1:
		return b
	}
	return a.Plus(a.Plus(b, -1), -1)
}

// Bounds is what a task of the pool asks for. The job may be nil.
func (p *Pool) Bounds(job any) Bounds {
	b := Bounds{workers: p.members, Job: job}
	if p.Size != nil {
		b.Size = *p.Size
	}
	return b
}
