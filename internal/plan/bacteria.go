package plan

import "slices"

// bacteria is bacterial foraging. In chemotaxis a bacterium tumbles to a random direction, here from one machine to
// another, and swims on that way, a task at a time, while things get better. After a lifetime the healthier half split
// and the rest die. Now and then one is dispersed to a new place.
func bacteria(s *search) func() {
	const size, swims, lifetime, dispersal = 8, 4, 3, 0.02
	colony, health, age := s.population(size), make([]float64, size), 0
	return func() {
		for i := range s.living(size) {
			from, to := colony[i].on[s.below(len(s.on))], s.below(len(s.load))
			for range s.living(swims) {
				before := colony[i].score
				if colony[i] = s.judge(s.shift(colony[i].on, from, to)); colony[i].score >= before {
					break
				}
			}
			health[i] -= colony[i].score
		}
		if age++; age%lifetime != 0 {
			return
		}
		parents := slices.Clone(colony)
		for rank, i := range byFalling(health)[:size/2] {
			colony[2*rank], colony[2*rank+1] = parents[i], parents[i]
		}
		clear(health)
		for i := range s.living(size) {
			if s.chance(dispersal) {
				colony[i] = s.stray()
			}
		}
	}
}

// shift is a copy of an assignment with a random task moved between two machines, if any can be.
func (s *search) shift(on []int, from, to int) []int {
	on, first := slices.Clone(on), s.below(len(on))
	for i := range on {
		if t := (first + i) % len(on); on[t] == from && s.Times[t][to] != Impossible {
			on[t] = to
			break
		}
	}
	return on
}
