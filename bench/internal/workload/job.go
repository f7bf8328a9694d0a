package workload

import (
	"slices"
	"time"
)

// The limits on a workload.
const (
	MaxTasks = 20_000_000
	// MaxTime bounds every clock reading, well within what a time.Duration holds.
	MaxTime = 100 * 365 * 24 * time.Hour
)

// Job is a set of tasks that are due together.
type Job struct {
	Due    time.Duration // from the first job
	Tasks  []time.Duration
	Stated time.Duration // the task time that the workload's source expected, or zero
}

// Work is the sum of the task times, in seconds.
func (j *Job) Work() (seconds float64) {
	for _, task := range j.Tasks {
		seconds += task.Seconds()
	}
	return seconds
}

// Mean is the true mean task time.
func (j *Job) Mean() time.Duration { return fromSeconds(j.Work() / float64(len(j.Tasks))) }

// Ideal is the response time on an idle cluster with no delays.
func (j *Job) Ideal() time.Duration { return slices.Max(j.Tasks) }

func fromSeconds(seconds float64) time.Duration { return time.Duration(seconds*1e9 + 0.5) }
