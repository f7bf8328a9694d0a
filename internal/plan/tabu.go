package plan

// tabu is tabu search. Each round looks at every move and swap of a few tasks, one of them from the last machine, and
// makes the best change even if it is for the worse. A task that has moved is tabu for some rounds, which keeps the walk
// from turning back, unless moving it gives the best plan yet.
func tabu(s *search) func() {
	const blur, sampled = 0.15, 4
	tasks := len(s.on)
	tabuUntil, round := make([]int, tasks), 0
	return func() {
		round++
		s.refocus(blur)
		chosen, least := change{}, Impossible
		consider := func(c change) {
			rise := s.rise(c)
			if rise >= least || rise == 0 {
				return
			}
			if isTabu := tabuUntil[c.task] > round || c.other != noTask && tabuUntil[c.other] > round; !isTabu || rise < 0 && s.beatsBest(c) {
				chosen, least = c, rise
			}
		}
		t := s.onLastMachine()
		for range s.living(sampled) {
			for m := range s.load {
				consider(change{t, m, noTask})
			}
			for other, m := range s.on {
				consider(change{t, m, other})
			}
			s.steps += len(s.load) + 2*tasks
			t = s.below(tasks)
		}
		if least == Impossible {
			return
		}
		s.apply(chosen)
		s.note()
		tenure := 2 + s.below(min(tasks, 16))
		tabuUntil[chosen.task] = round + tenure
		if chosen.other != noTask {
			tabuUntil[chosen.other] = round + tenure
		}
	}
}

func (s *search) beatsBest(c change) bool {
	back := change{c.task, s.on[c.task], c.other}
	s.apply(c)
	score := s.score(s.measure())
	s.apply(back)
	return score < s.best.score*(1-rounding)
}

// onLastMachine draws a task from a machine that sets the makespan.
func (s *search) onLastMachine() int {
	makespan, picked, seen := s.measure().makespan, 0, 0
	for t, m := range s.on {
		if s.load[m] >= makespan {
			if seen++; s.below(seen) == 0 {
				picked = t
			}
		}
	}
	return picked
}
