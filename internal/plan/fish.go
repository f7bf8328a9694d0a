package plan

import "slices"

// fish is the artificial fish swarm. A fish sees those within its visual range. Unless they are a crowd, it follows the
// best of them, or else swarms to their centre, if there is more food there. Otherwise it preys: it tries a few points
// nearby and takes the first that is better, or the last at random.
func fish(s *search) func() {
	const size, visual, crowd, stride, tries = 10, 0.5, 7, 0.7, 3
	school := s.population(size)
	swim := func(me member) member {
		seen := slices.DeleteFunc(slices.Clone(school), func(other member) bool {
			d := distance(me.on, other.on)
			return d == 0 || d > visual
		})
		s.steps += size * len(me.on) / 4
		if len(seen) > 0 {
			// The crowd that counts is the one at the food: the fish that do better than this one.
			if leader := slices.MinFunc(seen, byScore); leader.score < me.score && fed(seen, me) < crowd {
				return s.judge(s.toward(me.on, leader.on, stride))
			}
			if middle := s.judge(centre(seen)); middle.score < me.score {
				return s.judge(s.toward(me.on, middle.on, stride))
			}
		}
		prey := me
		for range s.living(tries) {
			if prey = s.judge(s.scatter(me.on, 1+s.below(2))); prey.score < me.score {
				break
			}
		}
		return prey
	}
	return func() {
		for i := range s.living(size) {
			school[i] = swim(school[i])
		}
	}
}

// fed counts the fish that do better than one.
func fed(school []member, one member) (count int) {
	for _, other := range school {
		if other.score < one.score {
			count++
		}
	}
	return count
}

// centre gives each task the machine that most of the school give it, where there is a majority (Boyer and Moore's vote).
func centre(school []member) []int {
	on := make([]int, len(school[0].on))
	for t := range on {
		lead := 0
		for _, f := range school {
			if lead == 0 {
				on[t] = f.on[t]
			}
			if on[t] == f.on[t] {
				lead++
			} else {
				lead--
			}
		}
	}
	return on
}
