package hybrid

import "math"

const (
	// seenFraction of the slots, and at least one, are lent only to work that has been seen to be short.
	seenFraction = 0.1
	// A pilot that turns out to be long halves the speed of its host for good, so a large cluster lends few slots to pilots.
	// A small one lends a quarter, up to fewPilots, so that one or two such pilots do not stop all others.
	pilotFraction = 0.003
	fewPilots     = 4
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
	pilots := max(min(fewPilots, (len(slots)+3)/4), int(math.Round(pilotFraction*float64(len(slots)))))
	for i, s := range slots[:stated] {
		shares[s.worker].Stated++
		if i < pilots {
			shares[s.worker].Pilots++
		}
	}
}
