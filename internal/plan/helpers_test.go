package plan

import (
	"math"
	"math/rand/v2"
	"testing"
)

func solve(t testing.TB, name string, p Problem, steps int, seed uint64) Plan {
	t.Helper()
	plan, err := Solve(name, p, Budget{Steps: steps}, seed)
	if err != nil {
		t.Fatalf("%s with seed %d: %v", name, seed, err)
	}
	return plan
}

// skipIfShort keeps long searches from the race detector, which is slow on them and has no goroutine to watch.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it searches for long, on one goroutine")
	}
}

func searches() (names []string) {
	for _, p := range planners {
		if p.search != nil {
			names = append(names, p.name)
		}
	}
	return names
}

// cluster has machines of speeds from 1 to 4, the faster ones dearer, and some busy. A tenth of the cells are impossible.
func cluster(seed uint64, tasks, machines int) Problem {
	r := rand.New(rand.NewPCG(seed, 0))
	p := Problem{}
	speeds := make([]float64, machines)
	for m := range speeds {
		speeds[m] = 1 + 3*r.Float64()
		p.Machines = append(p.Machines, Machine{
			Free: max(0, 40*r.Float64()-20), Cost: speeds[m] * speeds[m] * (0.5 + r.Float64()), Failure: 0.2 * r.Float64(),
		})
	}
	for range tasks {
		row, size, possible := make([]float64, machines), 5+95*r.Float64(), r.IntN(machines)
		for m := range row {
			if row[m] = size / speeds[m] * (0.7 + 0.6*r.Float64()); m != possible && r.IntN(10) == 0 {
				row[m] = Impossible
			}
		}
		p.Times = append(p.Times, row)
		p.Tasks = append(p.Tasks, Task{
			Deadline: 300 * r.Float64(), Waited: 50 * r.Float64(),
			Demand: Demand{Speed: 0.8 * r.Float64(), Cost: 4 + 12*r.Float64(), Reliability: 0.8 + 0.15*r.Float64()},
		})
	}
	return p
}

// goals has one goal of each kind. The limits are tight, and the last pair is often out of reach.
func goals(t testing.TB, p Problem) []Goal {
	fast := solve(t, "sufferage", p, 0, 0)
	p.Goal = Goal{Cost: 1}
	cheap := solve(t, "mct", p, 0, 0)
	between := (fast.Cost + cheap.Cost) / 2
	return []Goal{
		{},
		{Time: 1, Cost: 1},
		{Time: 1, Cost: 2, Reliability: 1},
		{Cost: 1, Deadline: 1.3 * fast.Makespan},
		{Reliability: 1, Deadline: 1.3 * fast.Makespan},
		{MaxCost: between},
		{MaxCost: between, Deadline: 1.3 * fast.Makespan},
	}
}

// evaluate measures an assignment from scratch, with none of the evaluator's code.
func evaluate(p Problem, on []int) (v measures) {
	for m, machine := range p.Machines {
		end := machine.Free
		for t := range on {
			if on[t] == m {
				end += p.Times[t][m]
				v = measures{max(v.makespan, end), v.cost + p.Times[t][m]*machine.Cost, v.failures + machine.Failure}
			}
		}
	}
	return v
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(1, min(math.Abs(a), math.Abs(b))) }

func (v measures) near(other measures) bool {
	return near(v.makespan, other.makespan) && near(v.cost, other.cost) && near(v.failures, other.failures)
}

func never() bool { return false }

// sound fails unless the plan places each task once, where it can run, and tells the truth about itself.
func sound(t *testing.T, what string, p Problem, plan Plan) {
	t.Helper()
	want := evaluate(p, plan.Assignment)
	got := measures{plan.Makespan, plan.Cost, (1 - plan.Reliability) * float64(len(p.Times))}
	if len(plan.Assignment) != len(p.Times) || want.makespan == Impossible || !got.near(want) || math.IsNaN(plan.Score) {
		t.Fatalf("%s: it says %v with score %v, and is %v: %v", what, got, plan.Score, want, plan.Assignment)
	}
	past := func(value, limit float64) bool { return limit > 0 && value > limit*(1+1e-9) }
	if plan.Late != past(want.makespan, p.Goal.Deadline) || plan.OverCost != past(want.cost, p.Goal.MaxCost) {
		t.Fatalf("%s: late %v and over cost %v, with %v for %+v", what, plan.Late, plan.OverCost, want, p.Goal)
	}
	ordered := map[int]bool{}
	for m, tasks := range plan.Order {
		for _, task := range tasks {
			if ordered[task] || plan.Assignment[task] != m {
				t.Fatalf("%s: order %v for assignment %v", what, plan.Order, plan.Assignment)
			}
			ordered[task] = true
		}
	}
	if len(ordered) != len(p.Times) {
		t.Fatalf("%s: %d of %d tasks are in the order", what, len(ordered), len(p.Times))
	}
}
