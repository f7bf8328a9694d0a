package bench

import (
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
)

// Workload is a series of jobs, with their arrivals and task times. It never changes, so several
// runs may share it, also at once.
type Workload struct {
	jobs    []workload.Job
	skipped int
}

// SyntheticConfig describes jobs of equal size that arrive as a Poisson process.
type SyntheticConfig struct {
	Jobs  int
	Tasks int // in each job
	// Duration is the time of a task.
	Duration time.Duration
	// Exponential draws one time for all the tasks of a job, with Duration as the mean.
	Exponential bool
	// LongFraction of the jobs, drawn at random, have LongDuration in place of Duration.
	LongFraction float64
	LongDuration time.Duration
	// Load is the fraction of Slots that the jobs keep busy on average.
	Load  float64
	Slots int // of the whole cluster
	Seed  uint64
	// Tenants divides Jobs and Load equally between these names. A tenant with the number n sends
	// n times as many jobs, each with an nth of the Tasks.
	Tenants map[string]int
}

// Synthetic generates a workload of at most 20 million tasks.
func Synthetic(cfg SyntheticConfig) (*Workload, error) {
	jobs, err := workload.Synthetic(cfg).Generate()
	if err != nil {
		return nil, err
	}
	return &Workload{jobs: jobs}, nil
}

// Rate is the jobs a second at which they would bring that Load.
func (c SyntheticConfig) Rate() float64 { return 1 / workload.Synthetic(c).Gap() }

// ReadTrace reads a workload of at most 20 million tasks from a file.
//
// A name that ends in .swf means the Standard Workload Format, .json a workflow in WfFormat 1.5 or 1.6, and
// .csv a list of pods as in Alibaba's GPU trace, which needs [SimConfig.Nodes]. In any other file a
// line is a job, in seconds: its arrival, its number of tasks, its mean task time, then each task's
// time. Each may be gzipped, with .gz at the end of its name.
func ReadTrace(path string) (*Workload, error) {
	trace, err := workload.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return &Workload{jobs: trace.Jobs, skipped: trace.Skipped}, nil
}
