package hybrid

import (
	"math"
	"time"
)

// Waiting is a reservation in a worker's queue, as stealing and reordering see it.
type Waiting struct {
	Long      bool
	Tasks     int           // that its job has left; zero if it cannot be served now
	Mean      time.Duration // its job's estimate
	Overtaken time.Duration // the estimates of the tasks that went ahead of it, added up
}

// overtakeBound is how many times its own estimate a reservation may be overtaken by.
const overtakeBound = 5

// LeastRemaining picks from a queue the reservation whose job has the least work left, or -1.
// It overtakes no short reservation by more than five times that one's own estimate, and no long
// one that is at the head or has the least work so far. The caller adds a short pick's Mean to
// the Overtaken of those ahead of it.
func LeastRemaining(queue []Waiting) int {
	best, slack := -1, time.Duration(math.MaxInt64)
	work := func(i int) float64 { return float64(queue[i].Tasks) * float64(queue[i].Mean) }
	for i, w := range queue {
		if w.Tasks == 0 {
			continue
		}
		if best < 0 || w.Mean <= slack && work(i) < work(best) {
			if best = i; w.Long {
				break
			}
		}
		if !w.Long {
			slack = min(slack, overtakeBound*w.Mean-w.Overtaken)
		}
	}
	return best
}

// Stealable is the first run of short reservations that wait behind a long task, as queue[from:to].
func Stealable(queue []Waiting, runningLong bool) (from, to int) {
	for !runningLong && from < len(queue) && !queue[from].Long {
		from++
	}
	for from < len(queue) && queue[from].Long {
		from++
	}
	for to = from; to < len(queue) && !queue[to].Long; {
		to++
	}
	return from, to
}
