package workload

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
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

	Tenant    string
	Require   []job.Constraint
	Resources job.Resources // of each task, beside its one slot
	After     [][]int       // by task, the earlier ones that must succeed first; or nil
	Data      *Data         // or nil

	Estimates []time.Duration // by task, or nil
	QoS       *job.QoS
	Deadline  time.Duration
	Choices   *Choices // or nil
}

// Choices is what a tenant may set on a job as it sees fit. If such a job misses its deadline, the rest of it is sent again without one.
type Choices struct {
	Name          string // jobs of one tenant and name are alike
	Scheduler     int    // counted from 0
	Slots         int    // that each task asks for, though it uses one
	Priority      int
	Yield         string
	Speculate     bool
	Opportunistic bool
}

// Plain reports whether the job is no more than its times.
func (j *Job) Plain() bool {
	return j.Tenant == "" && len(j.Require)+len(j.Resources)+len(j.After) == 0
}

// Parents is the tasks that must succeed before one.
func (j *Job) Parents(task int) []int {
	if j.After == nil {
		return nil
	}
	return j.After[task]
}

// Holds is how much of a resource one task holds.
func (j *Job) Holds(resource string) int64 {
	if resource == job.Slots {
		return 1
	}
	return j.Resources.Of(resource)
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
func (j *Job) Ideal() time.Duration {
	if j.After != nil {
		return slices.Max(j.paths())
	}
	return slices.Max(j.Tasks)
}

func fromSeconds(seconds float64) time.Duration { return time.Duration(seconds*1e9 + 0.5) }
