package plan

import "slices"

// genetic is a steady-state genetic algorithm: parents by tournament, uniform crossover and mutation.
// A child takes the place of the worst member, if it is better and no twin of another.
func genetic(s *search) func() {
	const size, mutations = 16, 2
	members := s.population(size)
	parent := func() member { return members[min(s.below(size), s.below(size))] } // they are in order
	return func() {
		child := s.judge(s.scatter(s.toward(parent().on, parent().on, 0.5), 1+s.below(mutations)))
		if rank, twin := slices.BinarySearchFunc(members, child, byScore); !twin && rank < size {
			members = slices.Insert(members[:size-1], rank, child)
		}
	}
}
