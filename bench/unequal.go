package bench

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/job"
)

// Forecasts judges the finishing times that jobs had in their status just after they were accepted.
type Forecasts struct {
	Jobs int `json:"jobs"` // that had one
	// MedianError and P90Error are fractions of a job's response time.
	MedianError float64 `json:"median_error"`
	P90Error    float64 `json:"p90_error"`
	// WithinMargin is the fraction of jobs that were off by no more than their margin. It should be a half.
	WithinMargin float64 `json:"within_margin"`
}

// checkUnequal says what is wrong with the speeds, the costs, the planner or the qos.
func (c SimConfig) checkUnequal() (problem string) {
	if max(len(c.Speeds), len(c.Costs)) > c.Workers {
		return "speeds and costs: there are more of them than workers"
	}
	if len(c.Speeds) > 0 && len(c.Costs) > 0 && len(c.Speeds) != len(c.Costs) {
		return "costs: give one for each of the speeds"
	}
	for _, speed := range c.Speeds {
		problem = cmp.Or(problem, job.CheckWorker(speed, 0))
	}
	for _, cost := range c.Costs {
		problem = cmp.Or(problem, job.CheckWorker(1, cost))
	}
	if err := central.CheckPlanner(c.Planner); err != nil && c.Planner != sim.Blind {
		return err.Error()
	}
	return cmp.Or(problem, job.QoS(c.QoS).OrNil().Check())
}

func (c SimConfig) fastest() float64 {
	if len(c.Speeds) == 0 {
		return 1
	}
	return slices.Max(c.Speeds)
}

func judgeForecasts(t *trial, result sim.Result, counts func(*workload.Job) bool) (f Forecasts) {
	var errors []float64
	for i, forecast := range result.Forecasts {
		if j := &t.jobs[i]; forecast.Remaining > 0 && j.Due >= t.Warmup && counts(j) {
			off := (forecast.Remaining - result.Responses[i]).Abs()
			if errors = append(errors, float64(off)/float64(max(time.Nanosecond, result.Responses[i]))); off <= forecast.Margin {
				f.WithinMargin++
			}
		}
	}
	if f.Jobs = len(errors); f.Jobs == 0 {
		return f
	}
	slices.Sort(errors)
	at := func(fraction float64) float64 { return errors[int(math.Floor(fraction*float64(f.Jobs-1)+1e-9))] }
	return Forecasts{Jobs: f.Jobs, MedianError: at(0.5), P90Error: at(0.9), WithinMargin: f.WithinMargin / float64(f.Jobs)}
}

func (r *Report) addForecasts(t *trial, result sim.Result, cutoff time.Duration) {
	for class, long := range map[string]bool{"short": false, "long": true} {
		if f := judgeForecasts(t, result, func(j *workload.Job) bool { return long == (j.Mean() >= cutoff) }); f.Jobs > 0 {
			if r.Forecasts == nil {
				r.Forecasts = map[string]Forecasts{}
			}
			r.Forecasts[class] = f
		}
	}
}
