package plan

import "testing"

// everyPlan measures all the possible assignments.
func everyPlan(p Problem) (all []measures) {
	on := make([]int, len(p.Times))
	var place func(t int)
	place = func(t int) {
		if t == len(on) {
			all = append(all, evaluate(p, on))
			return
		}
		for m, time := range p.Times[t] {
			if on[t] = m; time != Impossible {
				place(t + 1)
			}
		}
	}
	place(0)
	return all
}

func TestSearchesAgainstExhaustiveSearch(t *testing.T) {
	skipIfShort(t)
	cases, optimal := 0, map[string]int{}
	for seed := range uint64(10) {
		p := cluster(seed, 8-int(seed%2), 3+int(seed%2))
		all := everyPlan(p)
		for _, p.Goal = range goals(t, p) {
			m, best := newModel(p, never), Impossible
			for _, v := range all {
				best = min(best, m.score(v))
			}
			cases++
			for _, name := range append(searches(), "min-min") {
				score := solve(t, name, p, 40_000, seed).Score
				if score < best*(1-1e-9) {
					t.Fatalf("%s with seed %d for %+v: score %v is below the optimum %v", name, seed, p.Goal, score, best)
				}
				if score <= best*(1+1e-6) {
					optimal[name]++
				}
			}
		}
	}
	t.Logf("optimal plans in %d cases: %v", cases, optimal)
	for _, name := range searches() {
		// descent stops at the first local optimum, which shows that the cases have such traps.
		if solved := optimal[name] >= cases*85/100; solved == (name == "descent") {
			t.Errorf("%s found the optimum in %d of %d cases", name, optimal[name], cases)
		}
	}
}
