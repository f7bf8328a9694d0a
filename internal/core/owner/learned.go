package owner

import (
	"github.com/harrier-sched/harrier/internal/core/timing"
	"github.com/harrier-sched/harrier/internal/job"
)

// Learned is what is expected of the job's tasks.
func (j *Job) Learned() job.Learned {
	learned := j.times.Learned()
	if j.footprint != nil {
		learned.Reserved = j.footprint.reserved
	}
	return learned
}

// History is what the scheduler has learned from its jobs, for a shell to store.
func (s *Scheduler) History() *timing.History { return s.classifier.History() }
