package harrier

import (
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// QoS is what a long job wants of its placement on unequal workers. Only the ratios of the weights
// matter. With none, the job is planned to finish soonest.
type QoS struct {
	// Time weighs finishing soon, Cost the workers' prices, and Reliability their observed failures.
	Time, Cost, Reliability float64
	// Budget is what the whole job should cost at most, in the unit of [WorkerConfig.Cost]. It steers
	// the plan, and stops nothing: a job that cannot keep to it runs as cheaply as it can.
	Budget float64
}

// Forecast is when an unfinished job is expected to end.
type Forecast struct {
	Finish time.Time
	// Margin is how far off Finish typically is: half of such forecasts are nearer.
	Margin time.Duration
	// DeadlineChance is the chance, from 0 to 1, that all tasks end by the job's Deadline. It is 1 with none.
	DeadlineChance float64
}

func forecastOf(s *job.Status) *Forecast {
	if s.Forecast == nil {
		return nil
	}
	return &Forecast{Finish: s.Finish(), Margin: s.Forecast.Margin, DeadlineChance: s.Forecast.Chance}
}
