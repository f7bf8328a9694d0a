package hybrid

const (
	// seenFraction of the slots, and at least one, are lent only to work that has been seen to be short.
	seenFraction = 0.1
	// pilotFraction, and at least two, may be lent to pilots, so that one which turns out to be long does not stop all others.
	pilotFraction = 1.0 / 6
)

// SpreadLending adds to the workers' shares what those that lend may lend to work that has not been seen to be short.
// As with [Spread], nodes that know the same workers reach the same answer.
func SpreadLending(workers []Worker, shares []Share) {
	var slots []slot
	for _, s := range lineUp(workers) {
		if workers[s.worker].Lends {
			slots = append(slots, s)
		}
	}
	stated := len(slots)
	if stated > 1 {
		stated -= max(1, int(seenFraction*float64(stated)))
	}
	pilots := max(2, int(pilotFraction*float64(len(slots))))
	for i, s := range slots[:stated] {
		shares[s.worker].Stated++
		if i < pilots {
			shares[s.worker].Pilots++
		}
	}
}
