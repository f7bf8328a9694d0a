package job

import "time"

//msgp:vartuple QoS Forecast

// The limits on what plans are made from.
const (
	MinSpeed  = 0.001
	MaxSpeed  = 1000
	MaxCost   = 1e9 // of a slot-second
	maxWeight = 1e6
	maxBudget = 1e18
)

// QoS is what a long job wants of its placement. Only the ratios of the weights matter.
type QoS struct {
	Time        float64
	Cost        float64
	Reliability float64
	Budget      float64 // for the whole job, in the unit of the workers' costs; zero for none
}

// Choosy reports whether it asks for more than speed.
func (q *QoS) Choosy() bool { return q != nil && q.Cost+q.Reliability+q.Budget > 0 }

// OrNil is how a job holds q: nil if it asks for nothing.
func (q QoS) OrNil() *QoS {
	if q == (QoS{}) {
		return nil
	}
	return new(q)
}

// Check says what is wrong with it, or nothing.
func (q *QoS) Check() string {
	weight := func(w float64) bool { return w >= 0 && w <= maxWeight }
	switch {
	case q == nil:
	case !weight(q.Time) || !weight(q.Cost) || !weight(q.Reliability):
		return "qos: the weights time, cost and reliability must each be from 0 to 1000000"
	case !(q.Budget >= 0 && q.Budget <= maxBudget):
		return "qos: the budget must be from 0 to 1e18; leave it out for none"
	}
	return ""
}

// CheckWorker says what is wrong with a worker's speed or cost, or nothing.
func CheckWorker(speed, cost float64) string {
	switch {
	case !(speed >= MinSpeed && speed <= MaxSpeed):
		return "speed: it must be from 0.001 to 1000; a worker of speed 2 takes half of a task's estimate"
	case !(cost >= 0 && cost <= MaxCost):
		return "cost: it must be from 0 to 1e9; it is the price of one slot for one second"
	}
	return ""
}

// Forecast is when an unfinished job is expected to end.
type Forecast struct {
	Remaining time.Duration
	Margin    time.Duration // half of such forecasts are off by less
	Chance    float64       // that all tasks end by the deadline; 1 with none
}
