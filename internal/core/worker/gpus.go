package worker

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

// gpus is the thousandths that are left of each GPU. A task has some GPUs whole, or a part of one.
// What is left is negative while a task waits for the one that it has displaced to stop.
type gpus []int64

func newGPUs(amount int64) (g gpus) {
	for ; amount > 0; amount -= job.Whole {
		g = append(g, min(amount, job.Whole))
	}
	return g
}

// add counts an attempt in (by is 1) or out (by is -1).
func (g gpus) add(a *Attempt, by int) {
	for _, unit := range a.gpus {
		g[unit] -= int64(by) * min(a.Resources().Of(job.GPU), job.Whole)
	}
}

// without is what would be left if the attempts that match had stopped.
func (g gpus) without(attempts []*Attempt, match func(*Attempt) bool) gpus {
	rest := slices.Clone(g)
	for _, a := range attempts {
		if len(a.gpus) > 0 && match(a) {
			rest.add(a, -1)
		}
	}
	return rest
}

// usable is the GPUs that are wholly free, and the largest remainder of any other. Remainders do not add up,
// so a task fits exactly if it asks for no more than this.
func (g gpus) usable() int64 {
	var whole, part int64
	for _, left := range g {
		if left == job.Whole {
			whole += left
		} else {
			part = max(part, left)
		}
	}
	return whole + part
}

// places is how many tasks that each ask for an amount would fit.
func (g gpus) places(amount int64) (places int) {
	if amount == 0 {
		return job.MaxTasks
	}
	for _, left := range g {
		places += int(max(0, left) / min(amount, job.Whole))
	}
	return places / int((amount+job.Whole-1)/job.Whole)
}

// placed is what attempts have of a worker's whole amount.
func (g gpus) placed(of int64) int64 {
	for _, left := range g {
		of -= left
	}
	return of
}

// choose gives a fraction the fullest GPU that it fits on, which keeps others whole. Otherwise the lowest go first.
// It is nil if the amount does not fit.
func (g gpus) choose(amount int64) (units []int) {
	if amount > g.usable() {
		return nil
	}
	for unit, left := range g {
		switch {
		case amount >= job.Whole && left == job.Whole && int64(len(units))*job.Whole < amount:
			units = append(units, unit)
		case amount < job.Whole && left >= amount && (units == nil || left < g[units[0]]):
			units = []int{unit}
		}
	}
	return units
}

// overbooked reports whether an attempt is on a GPU that has too many.
func (g gpus) overbooked(a *Attempt) bool {
	return slices.ContainsFunc(a.gpus, func(unit int) bool { return g[unit] < 0 })
}
