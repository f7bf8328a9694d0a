package plan

// bee is the artificial bee colony. An employed bee tries a neighbour of each food source, offset by its difference from
// another source; onlookers do the same at sources that they pick by fitness; and a scout replaces a source that has
// failed too often.
func bee(s *search) func() {
	const size, maxFailures = 8, 30
	sources, failures := s.population(size), make([]int, size)
	forage := func(i int) {
		partner := sources[(i+1+s.below(size-1))%size]
		failures[i]++
		if found := s.judge(s.scatter(s.toward(sources[i].on, partner.on, s.uniform()/2), 1)); found.score < sources[i].score {
			sources[i], failures[i] = found, 0
		}
	}
	return func() {
		for i := range s.living(size) {
			forage(i)
		}
		dances := fitness(sources)
		for range s.living(size) {
			forage(s.roulette(dances))
		}
		for i := range s.living(size) {
			if failures[i] > maxFailures {
				sources[i], failures[i] = s.stray(), 0
				break
			}
		}
	}
}
