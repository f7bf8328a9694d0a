package hybrid

import (
	"cmp"
	"math"
	"slices"
)

// Worker is a member of the cluster, as dividing the reserve sees it.
type Worker struct {
	ID    uint64
	Slots int
	Lends bool // it runs short tasks on top of long ones
}

// Share is how one worker's slots are divided between the classes.
type Share struct {
	Reserved   int // kept from long and unproven tasks
	Pilots     int // of the reserved or lent, those that an unproven job may try a task in
	Guaranteed int // of the others, those in which long tasks go ahead of short ones
	Stated     int // how many it may lend to tasks that are only said to be short
}

// guaranteedFraction keeps a flood of short jobs from starving the long ones.
const guaranteedFraction = 0.05

// Spread divides a reserve, given as a fraction of all slots, over workers in proportion to their
// slots. Nodes that know the same workers reach the same answer without talking.
//
// The reserve is rounded, is at least one slot from four slots up, and never takes the last slot.
// Pilots may use half of it, rounded up. Workers that lend also get their shares of what may be lent
// to work that has not been seen to be short.
//
// When a worker joins or leaves, the others' shares hardly move. They must not: a slot that
// becomes reserved under a long task is of no use to short ones until that has ended.
func Spread(workers []Worker, fraction float64) []Share {
	slots := lineUp(workers)
	reserve := int(math.Round(fraction * float64(len(slots))))
	if fraction > 0 && len(slots) >= 4 {
		reserve = max(reserve, 1)
	}
	reserve = max(0, min(reserve, len(slots)-1))
	guaranteed := int(math.Ceil(guaranteedFraction * float64(len(slots)-reserve)))

	shares := make([]Share, len(workers))
	for i, s := range slots[:reserve] {
		shares[s.worker].Reserved++
		if 2*i < reserve {
			shares[s.worker].Pilots++
		}
	}
	for _, s := range slots[len(slots)-guaranteed:] {
		shares[s.worker].Guaranteed++
	}
	spreadLending(workers, slots, shares)
	return shares
}

type slot struct {
	place  float64
	worker int
}

// lineUp puts all slots in an order that depends only on their workers' ids: each worker's are
// evenly spaced between 0 and 1, from an offset that its id gives.
func lineUp(workers []Worker) (slots []slot) {
	const golden = 0x9e3779b97f4a7c15 // scatters ids that are consecutive too
	for i, w := range workers {
		offset := float64(w.ID*golden) / math.MaxUint64
		for n := range w.Slots {
			slots = append(slots, slot{(float64(n) + offset) / float64(w.Slots), i})
		}
	}
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(workers[a.worker].ID, workers[b.worker].ID))
	})
	return slots
}
