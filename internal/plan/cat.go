package plan

// cat is cat swarm optimisation. In each round a few cats are tracing: they speed up towards the best point. The rest
// are seeking: each looks at its own point and some changed copies, and goes to one that it picks by fitness.
func cat(s *search) func() {
	const size, tracing, inertia, copies, changed = 8, 0.3, 0.5, 3, 2
	cats, velocities := s.population(size), make([]velocity, size)
	return func() {
		for i := range s.living(size) {
			if s.chance(tracing) {
				velocities[i] = s.attract(s.slow(velocities[i], inertia), cats[i].on, s.best.on, 2*s.uniform())
				cats[i] = s.judge(velocities[i].carry(cats[i].on))
				continue
			}
			pool := []member{cats[i]}
			for range s.living(copies) {
				pool = append(pool, s.judge(s.scatter(cats[i].on, 1+s.below(changed))))
			}
			cats[i] = pool[s.roulette(fitness(pool))]
		}
	}
}
