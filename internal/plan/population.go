package plan

import (
	"cmp"
	"slices"
)

// The population methods were made for points in space. Here a point is an assignment, the distance between two is
// the share of tasks that they place differently, and a step towards a point copies some of its placements.

// population starts with everyone at the search's start; the methods' own random moves spread it.
func (s *search) population(size int) []member { return slices.Repeat([]member{s.start}, size) }

// living visits the indexes of a population, as long as the budget lasts.
func (s *search) living(size int) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for i := 0; i < size && !s.spent() && yield(i); i++ {
			s.steps++
		}
	}
}

// toward is a copy of from that has gone a share of the way to target.
func (s *search) toward(from, target []int, share float64) []int {
	on := slices.Clone(from)
	for t, m := range target {
		if on[t] != m && s.chance(share) {
			on[t] = m
		}
	}
	return on
}

// stray is a new point far from the best one. A wholly random point would be too poor ever to catch up.
func (s *search) stray() member { return s.judge(s.scatter(s.best.on, 4+len(s.on)/32)) }

func distance(a, b []int) float64 {
	differ := 0
	for t := range a {
		if a[t] != b[t] {
			differ++
		}
	}
	return float64(differ) / float64(len(a))
}

func byScore(a, b member) int { return cmp.Compare(a.score, b.score) }

// fitness gives weights for a roulette: 1 to the best of the members, falling to a tenth for the worst.
func fitness(members []member) []float64 {
	best, worst := slices.MinFunc(members, byScore).score, slices.MaxFunc(members, byScore).score
	weights := make([]float64, len(members))
	for i, m := range members {
		weights[i] = 1 - 0.9*(m.score-best)/cmp.Or(worst-best, 1)
	}
	return weights
}

// velocity is a list of placements to take on, as in Clerc's discrete particle swarm. A later one overrides an earlier.
type velocity []struct{ task, machine int }

// slow keeps a share of a velocity.
func (s *search) slow(v velocity, share float64) velocity {
	kept := v[:0]
	for _, placement := range v {
		if s.chance(share) {
			kept = append(kept, placement)
		}
	}
	return kept
}

// attract adds to a velocity a share of the difference between two points.
func (s *search) attract(v velocity, from, target []int, share float64) velocity {
	for t, m := range target {
		if from[t] != m && s.chance(share) {
			v = append(v, struct{ task, machine int }{t, m})
		}
	}
	return v
}

func (v velocity) carry(from []int) []int {
	on := slices.Clone(from)
	for _, placement := range v {
		on[placement.task] = placement.machine
	}
	return on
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
