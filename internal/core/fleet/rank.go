package fleet

import (
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

const (
	// urgentLead puts the jobs whose deadlines are near ahead of all others of their priority.
	urgentLead = 10 * job.MaxDuration
	// narrowLead is by how many of its own task times work that fits few workers goes ahead, on those.
	narrowLead = 4
)

// Work is what waiting tasks are ranked by, at their owner and at the central alike.
type Work struct {
	Priority int
	Arrival  proto.Time
	Class    hybrid.Class
	Mean     time.Duration
	Deadline time.Duration // from the arrival; zero unless it is near
	Pool     *Pool
}

// Rank orders work by its priority, and then by when it would end on a fair part of the fleet.
func (f *Fleet) Rank(w Work, tasks int) probe.Rank {
	due := hybrid.Due(w.Arrival, w.Class, tasks, w.Mean, f.slots)
	if w.Deadline > 0 {
		due = w.Arrival + w.Deadline - urgentLead
	} else if f.Narrow(w.Pool) {
		due -= narrowLead * min(w.Mean, job.MaxDuration)
	}
	return probe.Rank{Priority: w.Priority, Due: due}
}
