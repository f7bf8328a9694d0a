package plan

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEverySearchImprovesOnMinMin(t *testing.T) {
	skipIfShort(t)
	p := cluster(5, 100, 8)
	start := solve(t, "min-min", p, 0, 0).Makespan
	for _, name := range searches() {
		if got := solve(t, name, p, 300_000, 1).Makespan; got > 0.97*start {
			t.Errorf("%s: makespan %v from a start of %v", name, got, start)
		}
	}
}

func TestNoPlanOnTheFrontDominatesAnother(t *testing.T) {
	skipIfShort(t)
	for seed := range uint64(3) {
		p := cluster(seed, 30, 6)
		for _, p.Goal = range goals(t, p) {
			plan := solve(t, "nsga2", p, 100_000, seed)
			if len(plan.Front) < 10 {
				t.Errorf("seed %d, %+v: the front has %d plans", seed, p.Goal, len(plan.Front))
			}
			for i, a := range plan.Front {
				sound(t, "a plan of the front", p, a)
				if a.Score < plan.Score {
					t.Errorf("seed %d, %+v: plan %d suits the goal better than the chosen one", seed, p.Goal, i)
				}
				for j, b := range plan.Front {
					if i != j && a.Makespan <= b.Makespan && a.Cost <= b.Cost && a.Reliability >= b.Reliability {
						t.Fatalf("seed %d, %+v: plan %d dominates plan %d", seed, p.Goal, i, j)
					}
				}
			}
		}
	}
}

func TestTheFrontOfASmallProblemIsTheTrueOne(t *testing.T) {
	skipIfShort(t)
	for seed := range uint64(5) {
		p := cluster(seed, 5, 3)
		all := everyPlan(p)
		want := slices.DeleteFunc(slices.Clone(all), func(v measures) bool {
			return slices.ContainsFunc(all, func(o measures) bool {
				return !o.near(v) && o.makespan <= v.makespan+1e-9 && o.cost <= v.cost+1e-9 && o.failures <= v.failures+1e-9
			})
		})
		front, found := solve(t, "nsga2", p, 300_000, seed).Front, 0
		for _, plan := range front {
			if slices.ContainsFunc(want, evaluate(p, plan.Assignment).near) {
				found++
			}
		}
		if found < len(front) || found < min(len(want), 40)*9/10 {
			t.Errorf("seed %d: %d of the %d plans are among the %d of the true front", seed, found, len(front), len(want))
		}
	}
}

func TestMsGTSAMeetsDemandsAndStillSpreadsTheWork(t *testing.T) {
	skipIfShort(t)
	const clusters = 20
	var met, makespan [3]float64
	for seed := range uint64(clusters) {
		p := cluster(seed, 200, 16)
		ours, fast := solve(t, "ms-gtsa", p, 0, 0), solve(t, "min-min", p, 0, 0)
		if ours.DemandsMet <= fast.DemandsMet {
			t.Errorf("seed %d: it meets %v of the demands, and min-min %v", seed, ours.DemandsMet, fast.DemandsMet)
		}
		alone := newModel(p, never).listAt(rates{}, func(l *listing) { l.byDemand(0, func(int, int) float64 { return 0 }) })
		theirs := alone.plan(alone.order)
		for i, plan := range []Plan{fast, ours, theirs} {
			met[i], makespan[i] = met[i]+plan.DemandsMet/clusters, makespan[i]+plan.Makespan/fast.Makespan/clusters
		}
		if ours.Makespan >= theirs.Makespan || ours.DemandsMet != theirs.DemandsMet {
			t.Errorf("seed %d: makespan %v with %v of the demands, and by demand alone %v with %v",
				seed, ours.Makespan, ours.DemandsMet, theirs.Makespan, theirs.DemandsMet)
		}
	}
	t.Logf("min-min, ms-gtsa and demand alone meet %.2f of the demands, in %.2f of min-min's makespan", met, makespan)
}

func TestDemandsAreCounted(t *testing.T) {
	p := Problem{
		Times: [][]float64{{1, 4}, {Impossible, 2}}, Machines: []Machine{{Cost: 5}, {Cost: 1, Failure: 0.2}},
		Tasks: []Task{{Demand: Demand{Speed: 0.5, Cost: 2, Reliability: 0.9}}, {Demand: Demand{Reliability: 0.8}}},
	}
	if got := solve(t, "ms-gtsa", p, 0, 0); got.Assignment[0] != 0 || got.DemandsMet != 0.75 {
		t.Errorf("got %+v", got)
	}
}

func TestFuzzyPutsUrgentThenOldThenLongTasksFirst(t *testing.T) {
	p := Problem{
		Times: [][]float64{{1}, {10}, {1}, {1}}, Machines: make([]Machine, 1),
		Tasks: []Task{{}, {}, {Waited: 100}, {Deadline: 1}},
	}
	if got := solve(t, "fuzzy", p, 0, 0).Order[0]; !slices.Equal(got, []int{3, 2, 1, 0}) {
		t.Errorf("got the order %v", got)
	}
}

func TestLimitsBuyJustEnoughOfTheDearMachines(t *testing.T) {
	// A task takes 4 s and costs 4 on a cheap machine, and takes 1 s and costs 10 on a dear one.
	p := Problem{Times: slices.Repeat([][]float64{{4, 4, 1, 1}}, 40), Machines: []Machine{{Cost: 1}, {Cost: 1}, {Cost: 10}, {Cost: 10}}}
	for goal, want := range map[Goal]measures{
		{}:                      {makespan: 16, cost: 352},
		{Cost: 1}:               {makespan: 80, cost: 160},
		{Cost: 1, Deadline: 41}: {makespan: 40, cost: 280},
		{MaxCost: 285}:          {makespan: 40, cost: 280},
	} {
		p.Goal = goal
		if got := solve(t, "race", p, 20_000, 1); got.Makespan != want.makespan || got.Cost != want.cost {
			t.Errorf("%+v: makespan %v and cost %v, want %v", goal, got.Makespan, got.Cost, want)
		}
	}
}

func TestRaceChoosesPlansThatStandErrors(t *testing.T) {
	skipIfShort(t)
	r := rand.New(rand.NewPCG(1, 1))
	var trusting, wary float64
	for seed := range uint64(60) {
		p := cluster(seed, 7, 6)
		exact := solve(t, "race", p, 20_000, seed)
		p.Uncertainty = 0.5
		ranked := solve(t, "race", p, 20_000, seed)
		for range 200 {
			actual := Problem{Machines: p.Machines}
			for _, row := range p.Times {
				row, factor := slices.Clone(row), 0.5+r.Float64()
				for m := range row {
					row[m] *= factor
				}
				actual.Times = append(actual.Times, row)
			}
			trusting += evaluate(actual, exact.Assignment).makespan
			wary += evaluate(actual, ranked.Assignment).makespan
		}
	}
	if t.Log(wary / trusting); wary > 0.998*trusting {
		t.Error("plans ranked under errors do no better under them than plans that were not")
	}
}
