package fleet

import "math"

// yielders counts the workers by the lowest priority among their tasks that would give way.
type yielders struct {
	workers map[int]int
	lowest  int
}

func (y *yielders) count(priority, by int) {
	y.workers[priority] += by
	y.lowest = min(y.lowest, priority)
	if y.workers[priority] > 0 {
		return
	}
	delete(y.workers, priority)
	y.lowest = math.MaxInt
	for other := range y.workers {
		y.lowest = min(y.lowest, other)
	}
}
