package plan

import "math"

// firefly is the firefly algorithm. Each firefly moves towards every brighter one, by an attraction that fades with the
// square of their distance, and adds a random step. The brightest makes the random step alone.
func firefly(s *search) func() {
	const size, attraction, absorption, randomStep = 10, 0.5, 8.0, 2
	flies := s.population(size)
	return func() {
		for i := range s.living(size) {
			on := flies[i].on
			for _, other := range flies {
				if other.score < flies[i].score {
					r := distance(on, other.on)
					on = s.toward(on, other.on, attraction*math.Exp(-absorption*r*r))
					s.steps += len(on) / 2
				}
			}
			flies[i] = s.judge(s.scatter(on, 1+s.below(randomStep)))
		}
	}
}
