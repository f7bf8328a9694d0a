package hybrid

import "math"

// Share is how one worker's slots are divided between the classes.
type Share struct {
	Reserved   int // kept from long and unproven tasks
	Pilots     int // of the reserved, those that an unproven job may try a task in
	Guaranteed int // of the others, those in which long tasks go ahead of short ones
}

// guaranteedFraction keeps a flood of short jobs from starving the long ones.
const guaranteedFraction = 0.05

// Spread divides a reserve, given as a fraction of all slots, over workers with the given slots.
// Nodes that list the workers in the same order reach the same answer without talking.
//
// The reserve is rounded, is at least one slot from four slots up, and never takes the last slot.
// Pilots may use half of it, rounded up.
func Spread(slots []int, fraction float64) []Share {
	total := sum(slots)
	reserve := int(math.Round(fraction * float64(total)))
	if fraction > 0 && total >= 4 {
		reserve = max(reserve, 1)
	}
	reserve = max(0, min(reserve, total-1))

	reserved := apportion(reserve, slots)
	general := make([]int, len(slots))
	for i := range slots {
		general[i] = slots[i] - reserved[i]
	}
	pilots := apportion((reserve+1)/2, reserved)
	guaranteed := apportion(int(math.Ceil(guaranteedFraction*float64(total-reserve))), general)

	shares := make([]Share, len(slots))
	for i := range shares {
		shares[i] = Share{Reserved: reserved[i], Pilots: pilots[i], Guaranteed: guaranteed[i]}
	}
	return shares
}

// apportion divides n, at most the sum of the weights, in proportion to them.
func apportion(n int, weights []int) []int {
	parts := make([]int, len(weights))
	total, seen, given := max(1, sum(weights)), 0, 0
	for i, weight := range weights {
		seen += weight
		parts[i] = n*seen/total - given
		given += parts[i]
	}
	return parts
}

func sum(values []int) (total int) {
	for _, v := range values {
		total += v
	}
	return total
}
