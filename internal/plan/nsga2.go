package plan

import (
	"cmp"
	"slices"
)

// nsga2 is Deb's non-dominated sorting genetic algorithm, on makespan, cost and failures. Parents and children are sorted
// into fronts, and the best fronts survive; within a front, those in the least crowded places.
func nsga2(s *search) func() {
	const size = 40
	members := []member{s.start, s.fallback.member()}
	seeds := s.tradeOffs()
	s.timeOnly = false // cost and failures count here, whatever the goal
	s.finish = func() (member, []member) {
		all := append(slices.Clone(members), s.best)
		for i, m := range all { // without the rounding errors of the moves that led to it
			s.assign(m.on)
			all[i] = s.member()
		}
		front := fronts(all)[0]
		slices.SortStableFunc(front, func(a, b member) int { return cmp.Compare(a.makespan, b.makespan) })
		return slices.MinFunc(front, byScore), front
	}
	return func() {
		for ; len(seeds) > 0 && !s.spent(); seeds = seeds[1:] {
			members = append(members, s.listAt(seeds[0], longestFirst).member())
			s.steps += len(s.on) * len(s.load)
		}
		parents := survivors(append(members, s.best), size)
		parent := func() member { return parents[min(s.below(len(parents)), s.below(len(parents)))] } // they are in order
		members = slices.Clone(parents)
		for range s.living(size) {
			s.visit(s.scatter(s.toward(parent().on, parent().on, s.uniform()/2), 1+s.below(2)))
			// A polished child goes to where the front bulges, so half are left as they are, to fill its hollows.
			// Some are polished for the goal, and the others in all directions.
			if s.chance(0.5) {
				if s.aim = s.weight; s.chance(0.75) {
					s.aim = measures{s.uniform() / s.unit.makespan, s.uniform() / s.unit.cost, s.uniform() / s.unit.failures}
				}
				s.polish()
			}
			members = append(members, s.member())
		}
	}
}

// tradeOffs are rates at which a list heuristic gives plans along the edges of the front, and at its ends.
func (m *model) tradeOffs() (all []rates) {
	tasks := float64(len(m.Times))
	for _, scale := range []float64{tasks / tieWeight, tasks, tasks / 4, tasks / 16} {
		cost, failure := scale*m.unit.makespan/m.unit.cost, scale*m.unit.makespan/m.unit.failures
		all = append(all, rates{cost: cost}, rates{failure: failure}, rates{cost: cost, failure: failure})
	}
	return all
}

func (v measures) axes() [3]float64 { return [3]float64{v.makespan, v.cost, v.failures} }

// covers says that v is nowhere worse than other, but for rounding.
func (v measures) covers(other measures) bool {
	const slack = 1 + 1e-12
	return v.makespan <= other.makespan*slack && v.cost <= other.cost*slack && v.failures <= other.failures*slack
}

// fronts peels off the members that no other dominates, again and again. Of twins, each goes to another front.
func fronts(members []member) (all [][]member) {
	for len(members) > 0 {
		var front, rest []member
		for _, m := range members {
			if slices.ContainsFunc(front, func(f member) bool { return f.covers(m.measures) }) {
				rest = append(rest, m)
				continue
			}
			front = append(slices.DeleteFunc(front, func(f member) bool {
				if !m.covers(f.measures) {
					return false
				}
				rest = append(rest, f)
				return true
			}), m)
		}
		all, members = append(all, front), rest
	}
	return all
}

// survivors are the best members, in order: by front, and then by falling crowding distance.
func survivors(members []member, size int) (best []member) {
	for _, front := range fronts(members) {
		for _, i := range byFalling(crowdingDistances(front)) {
			if best = append(best, front[i]); len(best) == size {
				return best
			}
		}
	}
	return best
}

// crowdingDistances adds up, for each member, the gaps between its neighbours on each axis. The ends come first.
func crowdingDistances(front []member) []float64 {
	distances, values := make([]float64, len(front)), make([]float64, len(front))
	for axis := range 3 {
		for i, m := range front {
			values[i] = m.axes()[axis]
		}
		order := byFalling(values)
		first, last := order[0], order[len(order)-1]
		span := values[first] - values[last]
		if span == 0 {
			continue
		}
		distances[first], distances[last] = Impossible, Impossible
		for i := 1; i < len(order)-1; i++ {
			distances[order[i]] += (values[order[i-1]] - values[order[i+1]]) / span
		}
	}
	return distances
}
