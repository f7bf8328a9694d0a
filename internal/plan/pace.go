package plan

import "math"

// pace counts a search's steps against its budget. A budget of time becomes a forecast of steps, so that methods
// know of one kind only.
type pace struct {
	steps int
	total float64 // how many the whole budget is good for
	until float64 // the share of them at which the running method ends

	budget    Budget
	usedFirst float64 // before the first step
	halted    bool
	nextAsk   int // the step at which to ask Used and Stop again
}

const (
	askEvery = 2048
	// firstGuess is the total until there is a rate to forecast it by.
	firstGuess = 64 * askEvery
)

func newPace(b Budget) pace {
	p := pace{budget: b}
	switch {
	case b.Used == nil && b.Steps <= 0:
		p.budget.Steps = DefaultSteps
	case b.Steps <= 0:
		p.budget.Steps = math.MaxInt / 2
	}
	if p.total = float64(p.budget.Steps); b.Used != nil {
		p.total, p.usedFirst = min(p.total, firstGuess), b.Used()
	}
	return p
}

func (p *pace) left() int { return int(p.total*p.until) - p.steps }

func (p *pace) spent() bool {
	if p.steps >= p.nextAsk || p.budget.Used != nil && p.left() <= 0 {
		p.ask()
	}
	return p.halted || p.left() <= 0
}

func (p *pace) ask() {
	p.nextAsk, p.halted = p.steps+askEvery, p.halted || p.budget.Stop()
	if p.budget.Used == nil {
		return
	}
	used := p.budget.Used()
	if p.halted = p.halted || used >= 1; p.steps < askEvery {
		return
	}
	forecast := max(firstGuess, 2*float64(p.steps)) // while a coarse clock stands still
	if used > p.usedFirst {
		forecast = float64(p.steps) * (1 - p.usedFirst) / (used - p.usedFirst)
	}
	p.total = min(forecast, float64(p.budget.Steps))
}
