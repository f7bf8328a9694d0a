package plan

import "slices"

// ant is the MAX-MIN ant system. Each ant builds a whole plan, drawing each task's machine by the pheromone on that
// pair and by how fast the machine runs it. Then the trails evaporate, and the best ant lays more on its own.
// No trail falls below a floor, so ants keep trying other machines.
func ant(s *search) func() {
	const ants, evaporation, detours = 4, 0.3, 4.0
	tasks, machines := len(s.on), len(s.load)
	floor := min(0.3, 4*detours/float64(tasks*machines))
	trails := slices.Collect(slices.Chunk(make([]float32, tasks*machines), machines))
	lay := func(on []int, share float32) {
		for t, trail := range trails {
			for m := range trail {
				trail[m] *= 1 - share
			}
			trail[on[t]] += share
		}
		s.steps += tasks * machines / 4
	}
	lay(s.start.on, 1)
	appeal := make([]float64, machines)
	build := func() []int {
		on := slices.Clone(s.best.on)
		for t := range s.living(tasks) {
			for m, time := range s.Times[t] {
				visibility := 1.0
				if time > s.shortest[t] {
					visibility = (s.shortest[t] + rounding*s.unit.makespan) / time
				}
				appeal[m] = max(floor, float64(trails[t][m])) * visibility
			}
			on[t] = s.roulette(appeal)
			s.steps += machines
		}
		return on
	}
	return func() {
		leader := member{score: Impossible}
		for range s.living(ants) {
			if found := s.judge(build()); found.score < leader.score {
				leader = found
			}
		}
		if leader.on == nil || s.chance(0.25) {
			leader = s.best
		}
		lay(leader.on, evaporation)
	}
}
