package timing

import "github.com/harrier-sched/harrier/hybrid"

// ClassIfPlanned is the class of a job that gains by a plan, which only long jobs get. It is long from the least cutoff, unless one was set.
func (t *Times) ClassIfPlanned() hybrid.Class {
	if t.classifier.settings.Cutoff == 0 {
		return t.estimate.Class(hybrid.MinCutoff)
	}
	return t.Class()
}
