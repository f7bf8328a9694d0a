package plan

import (
	"cmp"
	"math/bits"
	"slices"
)

// candidate is a plan in the race, with the sum of its scores under errors.
type candidate struct {
	member
	sum float64
}

// race is ordinal optimisation. It draws candidates from the other planners, and ranks them under a few samples of
// error in the times. The worse half drop out and the rest are sampled more, until one is left as the budget ends.
// With no uncertainty, scores are exact and drawing gets the whole budget.
func race(s *search) func() {
	drawing := 1.0
	if s.Uncertainty > 0 {
		drawing = 0.75
	}
	field := s.draw(drawing)
	s.finish = func() (member, []member) { return field[0].member, nil }
	return func() {
		if len(field) == 1 || s.Uncertainty == 0 {
			s.halted = true
			return
		}
		heats := bits.Len(uint(len(field) - 1))
		s.heat(field, s.left()/heats)
		field = field[:(len(field)+1)/2]
	}
}

// draw gives distinct plans that are no worse than the start, the best first.
// anneal measures best and gets most of the budget; genetic helps on small problems, and tabu gives the last touch.
func (s *search) draw(share float64) (field []candidate) {
	worst := s.start.score
	enter := func(m member) {
		twin := slices.ContainsFunc(field, func(c candidate) bool { return slices.Equal(c.on, m.on) })
		if m.score <= worst && !twin {
			field = append(field, candidate{member: m})
			slices.SortStableFunc(field, func(a, b candidate) int { return byScore(a.member, b.member) })
		}
	}
	enter(s.start)
	enter(s.fallback.member())
	search := func(m method, from member, until float64) {
		s.start, s.best = from, from
		s.assign(from.on)
		s.run(m(s), until*share)
		enter(s.best)
	}
	search(descent, field[0].member, 0.02)
	s.until = share
	for _, heuristic := range []func(*listing){sufferage, mct} {
		// A small budget is better spent on searching, unless there is no plan within the limits yet.
		if cells := len(s.on) * len(s.load); !s.spent() && (s.left() > 8*cells || s.excess(field[0].measures) > 0) {
			enter(s.list(heuristic).member())
			s.steps += min(cells, s.left()/8)
		}
	}
	leader := field[0].member
	search(genetic, leader, 0.08)
	search(anneal, leader, 0.92)
	search(tabu, field[0].member, 1)
	return field
}

// heat samples the field for about so many steps, and sorts it. All plans meet the same errors, each also with its sign
// turned, so a few samples tell their order. Limits are judged on the times as given.
func (s *search) heat(field []candidate, steps int) {
	for end := s.steps + steps; ; {
		errors := random(s.next())
		for i, c := range field {
			field[i].sum += s.weigh(s.underError(c.on, errors, s.Uncertainty)) + s.weigh(s.underError(c.on, errors, -s.Uncertainty))
		}
		if s.steps >= end || s.spent() {
			break
		}
	}
	slices.SortStableFunc(field, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(s.excess(a.measures), s.excess(b.measures)), cmp.Compare(a.sum, b.sum))
	})
}

// underError measures a plan when each task's time is off by a random share, of up to size either way.
func (s *search) underError(on []int, errors random, size float64) measures {
	s.steps += len(on)
	s.assign(on)
	for t, m := range on {
		more := s.Times[t][m] * size * (2*errors.uniform() - 1)
		s.load[m] += more
		s.cost += more * s.Machines[m].Cost
	}
	return s.measure()
}
