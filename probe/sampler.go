package probe

import (
	"iter"
	"math/rand/v2"
	"slices"
)

// Sampler draws workers' slots at random. The zero value is empty.
type Sampler[W comparable] struct{ slots []slot[W] }

type slot[W any] struct {
	worker W
	number int
}

// Add enters a worker's slots, numbered from 0.
func (s *Sampler[W]) Add(worker W, slots int) {
	for number := range slots {
		s.slots = append(s.slots, slot[W]{worker, number})
	}
}

// Remove takes a worker's slots out.
func (s *Sampler[W]) Remove(worker W) {
	s.slots = slices.DeleteFunc(s.slots, func(s slot[W]) bool { return s.worker == worker })
}

// Len is the number of slots.
func (s *Sampler[W]) Len() int { return len(s.slots) }

// Draw yields each slot once, as its worker and its number, in a uniformly random order.
// Stopping after k slots costs O(k). The sampler must not be used meanwhile.
func (s *Sampler[W]) Draw(rng *rand.Rand) iter.Seq2[W, int] {
	return func(yield func(W, int) bool) {
		for i := range s.slots {
			j := i + rng.IntN(len(s.slots)-i)
			s.slots[i], s.slots[j] = s.slots[j], s.slots[i]
			if !yield(s.slots[i].worker, s.slots[i].number) {
				return
			}
		}
	}
}
