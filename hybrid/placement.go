package hybrid

import (
	"time"

	"github.com/harrier-sched/harrier/internal/pq"
)

// Load is a worker's long work, as a central that places tasks at once sees it.
type Load struct {
	Slots int           // that may run long tasks
	Wait  time.Duration // until it has done the long work that it has, by the estimates
}

type candidate struct {
	load  *Load
	index int
	place pq.Place
}

func (c *candidate) Place() *pq.Place { return &c.place }

func (c *candidate) Before(other *candidate) bool {
	if c.load.Wait != other.load.Wait {
		return c.load.Wait < other.load.Wait
	}
	return c.index < other.index
}

// LeastLoaded places tasks one by one, each at the worker with the least long work left.
// It adds them to loads, and returns how many each worker got.
func LeastLoaded(loads []Load, tasks int, mean time.Duration) []int {
	var queue pq.Queue[*candidate]
	candidates := make([]candidate, len(loads))
	for i := range loads {
		if loads[i].Slots > 0 {
			candidates[i] = candidate{load: &loads[i], index: i}
			queue.Set(&candidates[i])
		}
	}
	placed := make([]int, len(loads))
	for ; tasks > 0 && queue.Len() > 0; tasks-- {
		least := queue.First()
		placed[least.index]++
		least.load.Wait += mean / time.Duration(least.load.Slots)
		queue.Set(least)
	}
	return placed
}
