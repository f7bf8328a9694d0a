package plan

import "math"

func (s *search) refocus(blur float64) {
	s.steps += 1 + len(s.load)/4
	s.focus(s.aim, blur, s.best.measures)
}

// propose draws a move or a swap.
func (s *search) propose() change {
	t := s.below(len(s.on))
	if s.steps++; s.next()&3 == 0 {
		return change{t, s.below(len(s.load)), noTask}
	}
	s.steps++
	other := s.below(len(s.on))
	return change{t, s.on[other], other}
}

// wander tries random changes for so many steps. It makes those that lower the strain, and at a temperature above 0
// the others by Metropolis's rule.
func (s *search) wander(steps int, blur, temperature float64) {
	between := 64 + 16*len(s.load) // steps from one focus to the next
	for end := s.steps + steps; s.steps < end && !s.spent(); {
		s.refocus(blur)
		for next := min(end, s.steps+between); s.steps < next; {
			c := s.propose()
			if rise := s.rise(c); rise < 0 || rise < 12*temperature && s.chance(math.Exp(-rise/temperature)) {
				s.apply(c)
				s.note()
			}
		}
	}
}

// relieve moves the best task off the last machine, for as long as that lowers the strain.
// Random changes would take long to find the few that mend what a method's step has overloaded.
func (s *search) relieve(blur float64) {
	for range s.living(16) {
		s.refocus(blur)
		last := s.on[s.onLastMachine()]
		best, least := change{}, 0.0
		for t, m := range s.on {
			if m != last {
				continue
			}
			for to := range s.load {
				if rise := s.rise(change{t, to, noTask}); rise < least {
					best, least = change{t, to, noTask}, rise
				}
			}
			s.steps += len(s.load)
		}
		if least == 0 {
			return
		}
		s.apply(best)
		s.note()
	}
}

// polish is the local step that all population methods share: a short descent.
func (s *search) polish() {
	const blur = 0.1
	s.relieve(blur)
	s.wander(8*len(s.on), blur, 0)
}

// descent is polish and nothing else: the yardstick of what the other methods add to it.
func descent(s *search) func() { return s.polish }
