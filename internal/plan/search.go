package plan

import (
	"math"
	"slices"
)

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

	steps, limit int
	nextAsk      int // the step at which to ask stop again
	stopped      bool
}

const askEvery = 2048

func newSearch(m *model, start member, seed uint64) *search {
	s := &search{random: random(seed), aim: m.weight, start: start, best: start}
	s.walk = walk{schedule: m.empty(), strains: make([]float64, len(m.Machines))}
	s.assign(start.on)
	return s
}

func (s *search) spent() bool {
	if s.steps >= s.nextAsk {
		s.nextAsk, s.stopped = s.steps+askEvery, s.stop()
	}
	return s.stopped || s.steps >= s.limit
}

// run is the search loop. It may be called again, to go on.
func (s *search) run(round func(), steps int) {
	for s.limit = s.steps + steps; !s.spent(); {
		round()
	}
}

// solve runs a method for so many steps. With no count, it runs legs of doubling length until it is stopped,
// so that a method that paces itself by its limit has always finished a good part of its work.
func (s *search) solve(m method, steps int) Plan {
	round := m(s)
	if steps > 0 {
		s.run(round, steps)
	}
	for leg := 256 * len(s.on); steps <= 0 && !s.stopped; leg = min(2*leg, math.MaxInt32) {
		s.run(round, leg)
	}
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

// polish is the local step that all population methods share: a short descent.
func (s *search) polish() { s.wander(16*len(s.on), 0.05, 0) }

// descent is polish and nothing else: the yardstick of what the other methods add to it.
func descent(s *search) func() { return s.polish }

// judge evaluates an assignment, and polishes it.
func (s *search) judge(on []int) member {
	s.steps += len(on)
	s.assign(on)
	s.note()
	s.polish()
	return s.member()
}

// elsewhere draws a machine that can run t, leaning to those that run it fast. It may be the one that it is on.
func (s *search) elsewhere(t, on int) int {
	row := s.Times[t]
	a, b := s.below(len(row)), s.below(len(row))
	if row[b] < row[a] {
		a = b
	}
	if row[a] == Impossible {
		return on
	}
	return a
}

// scatter is a copy of an assignment with so many random tasks sent elsewhere.
func (s *search) scatter(on []int, tasks int) []int {
	on = slices.Clone(on)
	for range tasks {
		t := s.below(len(on))
		on[t] = s.elsewhere(t, on[t])
	}
	return on
}
