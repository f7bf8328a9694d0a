package owner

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

// ranked is what waiting work is ranked by, at its owner and at the central alike.
type ranked struct {
	priority int
	arrival  proto.Time
	class    hybrid.Class
	tasks    int
	mean     time.Duration
	deadline time.Duration // from the arrival; zero unless it is near
	pool     *pool
}

func (s *Scheduler) rank(r ranked) probe.Rank {
	due := hybrid.Due(r.arrival, r.class, r.tasks, r.mean, s.fleet.slots)
	if r.deadline > 0 {
		due = r.arrival + r.deadline - urgentLead
	} else if s.fleet.narrow(r.pool) {
		due -= narrowLead * min(r.mean, job.MaxDuration)
	}
	return probe.Rank{Priority: r.priority, Due: due}
}

func (j *Job) nearDeadline() time.Duration {
	if j.urgent {
		return j.Spec.Deadline
	}
	return 0
}

// urgentAt is when a job has used half of the time that its deadline leaves it to wait.
func (s *Scheduler) urgentAt(j *Job) proto.Time {
	if j.Spec.Deadline == 0 || j.urgent || j.Counts.Pending == 0 || !s.policy.Pooled {
		return proto.Never
	}
	needs := float64(j.estimate.Mean()) * (1 + float64(j.Counts.Pending)/float64(max(1, s.fleet.slots)))
	for _, g := range j.attended() {
		needs = max(needs, float64(g.path))
	}
	return j.arrival + time.Duration(max(0, float64(j.Spec.Deadline)-needs)/2)
}
