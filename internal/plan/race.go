package plan

import (
	"cmp"
	"slices"
)

// runner is a search in the race, with what its plan scored under errors.
type runner struct {
	*search
	round func()
	mean  float64
}

// race is ordinal optimisation, by successive halving. The best of the list heuristics' plans starts a field of searches.
// After each heat their plans are ranked under the same few samples of error in the times, and the worse half drop out.
// The others get twice the steps and twice the samples, and the winner gets all that is left.
func race(s *search) func() {
	// The field is the methods that measure best, in that order, since a short budget ends within the first heat.
	methods := []method{anneal, descent, tabu, genetic}
	var field []*runner
	steps, samples := 128*len(s.on), 4
	s.finish = func() (member, []member) {
		if field == nil {
			return slices.MinFunc([]member{s.start, s.fallback.member()}, byScore), nil
		}
		s.rank(field, samples)
		return field[0].best, nil
	}
	return func() {
		if field == nil {
			start := s.bestListing()
			for _, m := range methods {
				r := &runner{search: newSearch(s.model, start, s.next())}
				r.round = m(r.search)
				field = append(field, r)
			}
		}
		left := s.limit - s.steps
		share := left
		if len(field) > 1 {
			share = min(steps, 1+left/(4*len(field)))
		}
		for i := range s.living(len(field)) {
			r := field[i]
			before := r.steps
			r.run(r.round, share)
			s.steps, s.stopped = s.steps+r.steps-before, r.stopped
		}
		if len(field) > 1 && !s.spent() {
			s.rank(field, samples)
			field, steps, samples = field[:(len(field)+1)/2], 2*steps, 2*samples
		}
	}
}

// bestListing is the best plan of the list heuristics that the budget allows.
func (s *search) bestListing() member {
	listings := []member{s.start, s.fallback.member()}
	for _, heuristic := range []func(*listing){sufferage, mct} {
		if cells := len(s.on) * len(s.load); s.limit-s.steps > 8*cells && !s.spent() {
			listings = append(listings, s.list(heuristic).member())
			s.steps += cells
		}
	}
	return slices.MinFunc(listings, byScore)
}

// rank sorts the field by how its plans do when each task's time is off by up to the problem's uncertainty.
// All meet the same errors, each also with its sign turned, so a few samples tell their order.
// Limits are judged on the times as given.
func (s *search) rank(field []*runner, samples int) {
	if len(field) == 1 {
		return
	}
	if s.Uncertainty == 0 {
		samples = 1
	}
	errors := random(s.next())
	for _, r := range field {
		r.mean = 0
		for sample := range samples {
			sign := float64(1 - sample%2*2)
			r.mean += s.weigh(s.underError(r.best.on, errors+random(sample/2)<<32, sign*s.Uncertainty)) / float64(samples)
		}
	}
	slices.SortStableFunc(field, func(a, b *runner) int {
		return cmp.Or(cmp.Compare(s.excess(a.best.measures), s.excess(b.best.measures)), cmp.Compare(a.mean, b.mean))
	})
}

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
