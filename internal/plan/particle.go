package plan

// particle is particle swarm optimisation. A particle keeps part of its velocity, and is drawn by random amounts to the
// best point that it has seen and to the best that the swarm has. A little turbulence keeps the swarm from collapsing.
func particle(s *search) func() {
	const size, inertia, cognitive, social, turbulence = 12, 0.4, 0.8, 0.8, 2
	at, ownBest, velocities := s.population(size), s.population(size), make([]velocity, size)
	return func() {
		for i := range s.living(size) {
			v := s.slow(velocities[i], inertia)
			v = s.attract(v, at[i].on, ownBest[i].on, cognitive*s.uniform())
			v = s.attract(v, at[i].on, s.best.on, social*s.uniform())
			velocities[i], at[i] = v, s.judge(s.scatter(v.carry(at[i].on), s.below(1+turbulence)))
			if at[i].score < ownBest[i].score {
				ownBest[i] = at[i]
			}
		}
	}
}
