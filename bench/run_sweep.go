package bench

import (
	"cmp"
	"math"
)

const (
	// sweepPrecision is the ratio between a rate that failed and one that passed at which a sweep ends.
	sweepPrecision = 1.05
	// sweepHalvings is how often a sweep lowers its first rate before it gives up.
	sweepHalvings = 5
)

// sweep doubles or halves the rate until one has passed and one has failed, and then bisects.
func sweep(rate float64, measure func(rate float64) (*Report, error)) (*Report, error) {
	var steps []*Report
	var passed, broke float64
	var shown *Report
	var err error
	for more := true; more; {
		var step *Report
		if step, err = measure(rate); err != nil {
			shown = cmp.Or(shown, step)
			break
		}
		steps = append(steps, step)
		if step.Live.Passed {
			passed = rate
		} else {
			broke = rate
		}
		if step.Live.Passed || passed == 0 {
			shown = step
		}
		switch {
		case broke == 0:
			rate *= 2
			more = rate <= maxRate
		case passed == 0:
			rate /= 2
			more = len(steps) <= sweepHalvings && rate >= minRate
		default:
			rate = math.Sqrt(passed * broke)
			more = broke > passed*sweepPrecision
		}
	}
	if shown == nil {
		return nil, err
	}
	// A copy, or the report would hold itself.
	whole, live := *shown, *shown.Live
	whole.Live, live.Sweep = &live, steps
	return &whole, err
}
