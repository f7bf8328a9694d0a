package plan

import (
	"math"
	"slices"
)

// cuckoo is cuckoo search. A cuckoo makes a Lévy flight from each nest, mostly short and now and then very long, and its
// egg takes over a random nest if it is better. The worst nests are then abandoned, and built again between two others.
func cuckoo(s *search) func() {
	const size, abandoned = 8, 2
	nests := s.population(size)
	return func() {
		for i := range s.living(size) {
			flight := int(min(1+s.levy(), float64(len(s.on))))
			if egg, host := s.judge(s.scatter(nests[i].on, flight)), s.below(size); egg.score < nests[host].score {
				nests[host] = egg
			}
		}
		slices.SortStableFunc(nests, byScore)
		for i := range s.living(abandoned) {
			a, b := nests[s.below(size)], nests[s.below(size)]
			nests[size-1-i] = s.judge(s.toward(a.on, b.on, s.uniform()))
		}
	}
}

// levy draws the length of a flight by Mantegna's method, with exponent 1.5.
func (r *random) levy() float64 {
	const exponent, deviation = 1.5, 0.6966
	return math.Abs(deviation*r.normal()) / math.Pow(math.Abs(r.normal()), 1/exponent)
}
