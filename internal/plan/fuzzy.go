package plan

import "slices"

// grades are how far a value from 0 to 1 is low, middling and high: three triangles that add up to 1.
type grades struct{ low, middling, high float64 }

func grade(x float64) grades {
	low, high := min(1, max(0, 1-2*x)), min(1, max(0, 2*x-1))
	return grades{low, 1 - low - high, high}
}

// fuzzy orders the tasks by fuzzy rules over length, slack and waiting time, and places them as mct does.
// Length is measured against the longest task; slack and waiting against the makespan of a plan made for speed.
func fuzzy(l *listing) {
	longest := max(slices.Max(l.shortest), rounding)
	priorities := make([]float64, len(l.Times))
	for t := range priorities {
		slack, waited := 1.0, 0.0
		if l.Tasks != nil {
			if waited = l.Tasks[t].Waited / l.unit.makespan; l.Tasks[t].Deadline != 0 {
				slack = (l.Tasks[t].Deadline - l.shortest[t]) / l.unit.makespan
			}
		}
		priorities[t] = priority(grade(l.shortest[t]/longest), grade(slack), grade(waited))
	}
	l.inOrder(byFalling(priorities))
}

// priority is Sugeno's inference: the mean of the rules' verdicts, each weighted by how true its condition is.
func priority(length, slack, waited grades) float64 {
	sum, truth := 0.0, 0.0
	for _, rule := range [...]struct{ truth, verdict float64 }{
		{slack.low, 1},
		{min(slack.middling, length.high), 0.8},
		{min(slack.middling, 1-length.high), 0.6},
		{waited.high, 0.8},
		{min(waited.middling, 1-slack.low), 0.5},
		{min(slack.high, length.high), 0.4},
		{min(slack.high, length.middling), 0.2},
		{min(slack.high, length.low), 0},
	} {
		sum, truth = sum+rule.truth*rule.verdict, truth+rule.truth
	}
	return sum / truth
}
