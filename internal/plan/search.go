package plan

// A method sets itself up on a search, and returns its round: a generation, an iteration or a cooling.
// A round takes at least one step, and ends soon after the search is spent.
type method func(*search) (round func())

// search is what every method shares: the walk, the budget, the random numbers and the best plan so far.
type search struct {
	walk
	random
	aim         measures // the weights that steer the walk: the goal's, except in nsga2
	start, best member
	// finish, if a method sets it, gives the plans to choose from in place of best.
	finish func() (chosen member, front []member)

	pace
}

func newSearch(m *model, start member, seed uint64) *search {
	s := &search{random: random(seed), aim: m.weight, start: start, best: start}
	s.walk = walk{schedule: m.empty(), strains: make([]float64, len(m.Machines))}
	s.assign(start.on)
	return s
}

// run is the search loop. It ends when the given share of the whole budget is gone.
func (s *search) run(round func(), until float64) {
	for s.until = until; !s.spent(); {
		round()
	}
}

func (s *search) solve(m method, budget Budget) Plan {
	s.pace = newPace(budget)
	s.run(m(s), 1)
	chosen, front := s.best, []member(nil)
	if s.finish != nil {
		chosen, front = s.finish()
	}
	plan := s.planOf(chosen)
	plan.Steps = s.steps
	for _, m := range front {
		plan.Front = append(plan.Front, s.planOf(m))
	}
	return plan
}

func (s *search) planOf(m member) Plan {
	fresh := s.empty()
	fresh.assign(m.on)
	return fresh.plan(s.longestFirst)
}

// note keeps the walk's plan if it is the best so far, by more than rounding could account for.
func (s *search) note() {
	if s.score(s.measure()) < s.best.score*(1-1e-12) {
		s.best = s.member()
	}
}

// visit takes the walk to an assignment.
func (s *search) visit(on []int) {
	s.steps += len(on)
	s.assign(on)
	s.note()
}

// judge evaluates an assignment, and polishes it.
func (s *search) judge(on []int) member {
	s.visit(on)
	s.polish()
	return s.member()
}
