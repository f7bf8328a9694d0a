package owner

import (
	"iter"
	"math/bits"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// catalog keeps unlike work in order, and finds the first that a worker can run without looking at
// all that it cannot. It is a treap, in which each entry knows the bounds of all beneath it.
// The zero value is empty.
type catalog[T cataloged[T]] struct {
	root  *entry[T]
	added uint64
}

type cataloged[T any] interface {
	Before(other T) bool
	bounds() bounds
}

// entry is an item's place in a catalog. The item's order and bounds must not change while it is there.
type entry[T cataloged[T]] struct {
	item     T
	listed   bool
	up       *entry[T]
	children [2]*entry[T] // before, after
	weight   uint64       // no less than the children's
	below    bounds       // of itself and all beneath it
	version  uint64       // of the fleet, when those were worked out; zero if they are stale
}

// bounds is the least that any of some tasks asks for. Its slices are shared, and never changed.
type bounds struct {
	workers set        // that could run at least one
	size    proto.Kind // the smallest amount of each resource
	job     *Job       // if they all have the same
}

func (c *catalog[T]) add(e *entry[T], item T) {
	c.added++
	*e = entry[T]{item: item, listed: true, weight: scramble(c.added)}
	link := &c.root
	for *link != nil {
		e.up = *link
		if e.up.version = 0; item.Before(e.up.item) {
			link = &e.up.children[0]
		} else {
			link = &e.up.children[1]
		}
	}
	for *link = e; e.up != nil && e.up.weight < e.weight; {
		c.raise(e)
	}
}

// scramble stands in for a random number, which would disturb the scheduler's own draws.
func scramble(n uint64) uint64 {
	high, low := bits.Mul64(n*0x9e3779b97f4a7c15, n^0xbf58476d1ce4e5b9)
	return high ^ low
}

func (c *catalog[T]) remove(e *entry[T]) {
	if !e.listed {
		return
	}
	for e.children != [2]*entry[T]{} {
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
	*e = entry[T]{}
}

func (c *catalog[T]) linkTo(e *entry[T]) **entry[T] {
	if e.up == nil {
		return &c.root
	}
	return &e.up.children[e.side()]
}

func (e *entry[T]) side() int {
	if e.up.children[0] == e {
		return 0
	}
	return 1
}

// raise turns an entry's parent into its child, and keeps the order.
func (c *catalog[T]) raise(e *entry[T]) {
	parent, side := e.up, e.side()
	inner := e.children[1-side]
	*c.linkTo(parent) = e
	e.up, e.children[1-side], e.version = parent.up, parent, 0
	parent.up, parent.children[side], parent.version = e, inner, 0
	if inner != nil {
		inner.up = parent
	}
}

// matching yields, in order, the items whose bounds pass a test. Whatever passes must still pass with
// more workers, a smaller size or no job. The version changes whenever a pool's workers do.
func (c *catalog[T]) matching(version uint64, test func(bounds) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		// The first most often passes, and then no bounds need be worked out.
		first := c.root
		for first != nil && first.children[0] != nil {
			first = first.children[0]
		}
		if first != nil && (!test(first.item.bounds()) || yield(first.item)) {
			c.root.visit(first, version, test, yield)
		}
	}
}

func (e *entry[T]) visit(skip *entry[T], version uint64, test func(bounds) bool, yield func(T) bool) (goOn bool) {
	if e == nil || !test(e.bounds(version)) {
		return true
	}
	return e.children[0].visit(skip, version, test, yield) &&
		(e == skip || !test(e.item.bounds()) || yield(e.item)) &&
		e.children[1].visit(skip, version, test, yield)
}

func (e *entry[T]) bounds(version uint64) bounds {
	if e.version != version {
		e.below, e.version = e.item.bounds(), version
		for _, child := range e.children {
			if child != nil {
				e.below.widen(child.bounds(version))
			}
		}
	}
	return e.below
}

func (b *bounds) widen(other bounds) {
	b.workers = b.workers.union(other.workers)
	b.size.Slots, b.size.Resources = min(b.size.Width(), other.size.Width()), least(b.size.Resources, other.size.Resources)
	if b.job != other.job {
		b.job = nil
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

func (p *pool) bounds() bounds {
	b := bounds{workers: p.members}
	if p.size != nil {
		b.size = *p.size
	}
	return b
}
