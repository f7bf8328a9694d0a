package plan

import "math"

// anneal is simulated annealing. A round is one geometric cooling from the best plan, over the steps that are left.
// The blur falls with the temperature, so the walk first finds where tasks run well, and then evens out the machines.
func anneal(s *search) func() {
	const (
		stages              = 64
		quench              = 0.1         // the last part, with no heat and hardly any blur
		firstHeat, lastHeat = 0.15, 0.007 // in mean tasks' parts of the score
		firstBlur, lastBlur = 3, 0.02
	)
	tasks := float64(len(s.on))
	// A small problem gains more from many coolings than from a long one, and from some that start hotter.
	longest := 512 + 8*tasks*tasks*float64(len(s.load))
	boost := 1.0
	return func() {
		s.visit(s.best.on)
		first, length := s.steps, 0.0
		for done := 0.0; done < 1 && !s.spent(); done = float64(s.steps-first) / length {
			length = min(longest, float64(s.steps-first+s.left()))
			// A short cooling cannot repair what much heat would break.
			hot := boost * firstHeat * min(1, 4*math.Sqrt(length/longest)) / tasks
			cold := min(hot, lastHeat/tasks)
			temperature, blur := hot*math.Pow(cold/hot, done), firstBlur*math.Pow(lastBlur/firstBlur, done)
			if quenched := 1 - (1-done)/quench; quenched > 0 {
				temperature, blur = 0, blur*math.Pow(0.05, quenched)
			}
			s.wander(1+int(length/stages), blur, temperature)
		}
		boost = math.Pow(100, s.uniform())
	}
}
