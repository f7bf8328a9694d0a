package hybrid

const (
	// seenFraction of the slots, and at least one, are lent only to work that has been seen to be short.
	seenFraction = 0.1
	// pilotFraction, and at least two, may be lent to pilots, so that one which turns out to be long does not stop all others.
	pilotFraction = 1.0 / 6
)

// spreadLending adds to the workers' shares what those that lend may lend to work that has not been seen to be short.
func spreadLending(workers []Worker, lined []slot, shares []Share) {
	var slots []slot
	for _, s := range lined {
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
