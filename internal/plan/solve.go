package plan

import (
	"fmt"
	"strings"
)

// Default is the planner to use when none is named.
const Default = "race"

// planner is a list heuristic or a search.
type planner struct {
	name   string
	list   func(*listing)
	search method
}

var planners = []planner{
	{name: "mct", list: mct},
	{name: "min-min", list: minMin},
	{name: "max-min", list: maxMin},
	{name: "sufferage", list: sufferage},
	{name: "ms-gtsa", list: msGTSA},
	{name: "fuzzy", list: fuzzy},
	{name: Flow, list: byFlow},
	{name: "descent", search: descent},
	{name: "anneal", search: anneal},
	{name: "tabu", search: tabu},
	{name: "genetic", search: genetic},
	{name: "ant", search: ant},
	{name: "particle", search: particle},
	{name: "bee", search: bee},
	{name: "firefly", search: firefly},
	{name: "cuckoo", search: cuckoo},
	{name: "cat", search: cat},
	{name: "fish", search: fish},
	{name: "bacteria", search: bacteria},
	{name: "nsga2", search: nsga2},
	{name: "race", search: race},
}

// Names lists the planners: the list heuristics, then the searches.
func Names() []string {
	names := make([]string, len(planners))
	for i, p := range planners {
		names[i] = p.name
	}
	return names
}

// Check says what is wrong with a planner's name, if anything is. The empty name is Default.
func Check(name string) error {
	_, err := named(name)
	return err
}

func named(name string) (planner, error) {
	for _, p := range planners {
		if p.name == name || name == "" && p.name == Default {
			return p, nil
		}
	}
	return planner{}, fmt.Errorf("no planner is named %q; choose from %s", name, strings.Join(Names(), ", "))
}

// Solve plans p with the named planner. It fails only for an unknown name or a malformed problem: limits that cannot
// be met give the nearest plan, marked Late or OverCost. A problem with no task gives an empty plan.
//
// Whatever the budget, it makes one pass over the times for a goal of makespan alone, and up to 32 for other goals.
// min-min, max-min, sufferage and the start of a search look at about 2^24 times at most: see inBatches.
func Solve(name string, p Problem, budget Budget, seed uint64) (Plan, error) {
	planner, err := named(name)
	if err != nil {
		return Plan{}, err
	}
	if err := p.check(); err != nil {
		return Plan{}, err
	}
	if len(p.Times) == 0 {
		return Plan{Order: make([][]int, len(p.Machines)), Reliability: 1, DemandsMet: 1}, nil
	}
	if budget.Stop == nil {
		budget.Stop = func() bool { return false }
	}
	m := newModel(p, budget.Stop)
	if planner.list != nil {
		l := m.list(planner.list)
		return l.plan(l.order), nil
	}
	return newSearch(m, m.list(minMin).member(), seed).solve(planner.search, budget), nil
}
