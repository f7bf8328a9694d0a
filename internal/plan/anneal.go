package plan

import "math"

// anneal is simulated annealing. A round is one geometric cooling from the best plan, over the steps that are left.
// The blur falls with the temperature, so the walk first finds where tasks run well, and then evens out the machines.
func anneal(s *search) func() {
	const stages = 64
	tasks := float64(len(s.on))
	// A small problem gains more from many coolings than from a long one, and from some that start hotter.
	longest := 512 + 8*tasks*tasks*float64(len(s.load))
	heat := 1.0
	return func() {
		length := int(min(longest, float64(s.limit-s.steps)))
		// A short cooling cannot repair what much heat would break.
		hot := heat * 0.1 * min(1, math.Sqrt(float64(length)/longest)*8) / tasks
		cold := min(hot, 0.002/tasks)
		s.steps += len(s.on)
		s.assign(s.best.on)
		for stage := range stages {
			done := float64(stage) / (stages - 1)
			temperature := hot * math.Pow(cold/hot, done)
			if stage >= stages-2 {
				temperature = 0
			}
			s.wander(1+length/stages, 0.3*math.Pow(0.02/0.3, done), temperature)
		}
		if float64(length) == longest {
			heat = math.Pow(100, s.uniform())
		}
	}
}
