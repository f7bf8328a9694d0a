package plan

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestPlansAreSoundAndSearchesLoseNothing(t *testing.T) {
	skipIfShort(t)
	for seed, size := range [][3]int{{1, 1, 100}, {1, 5, 1}, {6, 1, 500}, {3, 9, 2000}, {12, 3, 1}, {20, 4, 5000}, {60, 12, 20_000}} {
		p := cluster(uint64(seed), size[0], size[1])
		p.Uncertainty = 0.3
		for _, p.Goal = range append(goals(t, p), Goal{Deadline: 1e-3, MaxCost: 1e-12}) {
			start := solve(t, "min-min", p, 0, 0)
			for _, name := range Names() {
				what := fmt.Sprintf("%s with seed %d for %+v", name, seed, p.Goal)
				plan := solve(t, name, p, size[2], uint64(seed))
				sound(t, what, p, plan)
				if slices.Contains(searches(), name) && plan.Score > start.Score*(1+1e-9) {
					t.Errorf("%s: score %v from a start of %v", what, plan.Score, start.Score)
				}
			}
		}
	}
}

func TestExtremeValues(t *testing.T) {
	machines := []Machine{{}, {Cost: MaxValue, Failure: 1}, {Free: MaxValue, Cost: 1e-300}}
	for _, times := range [][][]float64{
		{{0, 0, 0}, {0, 0, 0}},
		{{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}},
		{{MaxValue, 1e-300, 0}, {1e-9, MaxValue, Impossible}, {1, 2, 3}},
		{{5e-324, 1e-310, 1e-320}, {5e-324, 1e-310, 1e-320}},
		{{Impossible, Impossible, 1}, {Impossible, 1, Impossible}},
	} {
		for _, goal := range []Goal{{}, {Cost: 1}, {Time: 1e-300, Reliability: MaxValue}, {Deadline: 1e-300, MaxCost: 1e-300}} {
			for _, name := range Names() {
				p := Problem{Times: times, Machines: machines, Goal: goal, Uncertainty: 1}
				sound(t, fmt.Sprintf("%s on %v for %+v", name, times, goal), p, solve(t, name, p, 3000, 1))
			}
		}
	}
}

func TestASeedGivesOnePlan(t *testing.T) {
	skipIfShort(t)
	p := cluster(1, 60, 6)
	for _, name := range Names() {
		first := solve(t, name, p, 50_000, 7)
		if !reflect.DeepEqual(first, solve(t, name, p, 50_000, 7)) {
			t.Errorf("%s gave two plans for one seed", name)
		}
		if slices.Contains(searches(), name) && reflect.DeepEqual(first, solve(t, name, p, 50_000, 8)) {
			t.Errorf("%s ignores its seed", name)
		}
	}
	if !reflect.DeepEqual(p, cluster(1, 60, 6)) {
		t.Error("the problem was changed")
	}
}

func TestSearchesKeepToTheirBudget(t *testing.T) {
	skipIfShort(t)
	p := cluster(2, 200, 10)
	for _, name := range searches() {
		if steps := solve(t, name, p, 100_000, 1).Steps; steps < 100_000 || steps > 110_000 {
			t.Errorf("%s took %d steps of 100000", name, steps)
		}
	}
}

func TestAStoppedPlannerGivesAWholePlan(t *testing.T) {
	skipIfShort(t)
	p := cluster(3, 100, 8)
	p.Goal = goals(t, p)[6]
	for _, name := range Names() {
		for _, patience := range []int{0, 10, 60} {
			asked := 0
			plan, err := Solve(name, p, Budget{Steps: 1 << 30, Stop: func() bool { asked++; return asked > patience }}, 1)
			if err != nil || plan.Steps > 10_000*(1+patience) {
				t.Fatalf("%s stopped at question %d: %d steps, %v", name, patience, plan.Steps, err)
			}
			sound(t, name, p, plan)
		}
	}
}

func TestMalformedProblemsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Problem){
		"no machine":                   func(p *Problem) { p.Machines = nil },
		"task 1: 2 times for 3":        func(p *Problem) { p.Times[1] = p.Times[1][:2] },
		"task 2: its time on machine":  func(p *Problem) { p.Times[2][0] = math.NaN() },
		"machine 1 is -1":              func(p *Problem) { p.Times[0][1] = -1 },
		"task 3: no machine can run":   func(p *Problem) { p.Times[3] = []float64{Impossible, Impossible, Impossible} },
		"machine 2: its free time":     func(p *Problem) { p.Machines[2].Failure = 1.5 },
		"task 0: its deadline":         func(p *Problem) { p.Tasks[0].Demand.Speed = 2 },
		"2 tasks have 4 rows":          func(p *Problem) { p.Tasks = p.Tasks[:2] },
		"weights and limits":           func(p *Problem) { p.Goal.Cost = -1 },
		"uncertainty must be":          func(p *Problem) { p.Uncertainty = 2 },
		"are more than 4194304 times;": func(p *Problem) { p.Times, p.Machines = make([][]float64, 2049), make([]Machine, 2048) },
	} {
		p := cluster(1, 4, 3)
		spoil(&p)
		if _, err := Solve("", p, Budget{}, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := Check("minmin"); err == nil || !strings.Contains(err.Error(), "min-min") {
		t.Errorf("got %v for an unknown name", err)
	}
}

func TestASearchPacesItselfByWhatIsUsed(t *testing.T) {
	skipIfShort(t)
	p := cluster(4, 300, 12)
	for _, name := range []string{"anneal", "race"} {
		asked := 0
		timed, err := Solve(name, p, Budget{Used: func() float64 { asked++; return float64(asked) / 500 }}, 1)
		if err != nil || asked < 490 || asked > 520 {
			t.Fatalf("%s ended at question %d of 500: %v", name, asked, err)
		}
		if counted := solve(t, name, p, timed.Steps, 1); timed.Makespan > 1.01*counted.Makespan {
			t.Errorf("%s: makespan %v, and %v when told of its %d steps", name, timed.Makespan, counted.Makespan, timed.Steps)
		}
	}
}
