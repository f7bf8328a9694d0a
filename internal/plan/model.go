package plan

import (
	"cmp"
	"math"
	"slices"
)

const (
	tieWeight   = 1e-7 // of makespan in every score, to break ties
	limitWeight = 1e6  // of the share by which a limit is passed
	rounding    = 1e-9 // the share by which sums of the same times in another order may differ
)

// measures are the three things that a goal weighs. Less is better in each.
type measures struct{ makespan, cost, failures float64 }

// model is a checked problem, with what every planner derives from it.
type model struct {
	Problem
	stop         func() bool
	shortest     []float64 // each task's least time
	longestFirst []int     // the tasks, by falling shortest
	unit         measures  // of a plan made for speed
	weight       measures  // of a second, a unit of cost and a failure in the score
	timeOnly     bool      // the least makespan is the best score
	rates        rates     // at which the list heuristics trade
	fallback     *listing  // longestFirst's plan at those rates
}

func newModel(p Problem, stop func() bool) *model {
	m := &model{Problem: p, stop: stop, shortest: make([]float64, len(p.Times))}
	for t, row := range p.Times {
		m.shortest[t] = slices.Min(row)
	}
	m.longestFirst = byFalling(m.shortest)
	m.timeOnly = p.Goal.Cost == 0 && p.Goal.Reliability == 0 && p.Goal.MaxCost == 0
	m.fallback = m.listAt(rates{}, longestFirst)
	m.unit = m.fallback.measure()
	// A measure in which the fast plan is perfect is counted against the worst that one task could do.
	var worst Machine
	for _, machine := range p.Machines {
		worst.Cost, worst.Failure = max(worst.Cost, machine.Cost), max(worst.Failure, machine.Failure)
	}
	m.unit.makespan = cmp.Or(m.unit.makespan, 1)
	m.unit.cost = cmp.Or(m.unit.cost, worst.Cost*m.unit.makespan, 1)
	m.unit.failures = cmp.Or(m.unit.failures, worst.Failure, 1)

	g := p.Goal
	sum := g.Time + g.Cost + g.Reliability
	if sum == 0 {
		g.Time, sum = 1, 1
	}
	m.weight = measures{max(g.Time/sum, tieWeight) / m.unit.makespan, g.Cost / sum / m.unit.cost, g.Reliability / sum / m.unit.failures}
	if !m.timeOnly {
		m.chooseRates()
	}
	return m
}

// excess is the share by which value passes a limit, of which 0 is none.
func excess(value, limit float64) float64 {
	if limit == 0 || value <= limit*(1+rounding) {
		return 0
	}
	return value/limit - 1
}

func (m *model) excess(v measures) float64 {
	return excess(v.makespan, m.Goal.Deadline) + excess(v.cost, m.Goal.MaxCost)
}

func (m *model) weigh(v measures) float64 {
	return m.weight.makespan*v.makespan + m.weight.cost*v.cost + m.weight.failures*v.failures
}

// score puts any plan within the limits before any that is not.
func (m *model) score(v measures) float64 {
	if over := m.excess(v); over > 0 {
		return m.weigh(v) + limitWeight*(1+limitWeight*math.Log1p(over))
	}
	return m.weigh(v)
}

// byFalling lists the indexes of keys from the greatest key to the least, and equal ones in order.
func byFalling(keys []float64) []int {
	order := upTo(len(keys))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(keys[b], keys[a]), a-b) })
	return order
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
