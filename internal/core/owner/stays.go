package owner

import (
	"cmp"
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// mostOutlived is how many workers a task may outlast from their start to their end, before it ends lost.
	mostOutlived = 3
	// freshShare is how much of its stay a worker has left while it counts as new.
	freshShare = 0.9
	// leavingSlack covers the time for which a worker's hello was on its way.
	leavingSlack = 250 * time.Millisecond
)

// stays keeps tasks from the workers that would leave before they end, by making their time part of their need.
// A group's own need has the time of tasks that differ from their job, and the job's affinity that of the others.
type stays struct {
	fleet   *fleet.Fleet
	jobs    *roster
	grouper *grouper
	siting  *siting
	central *centralLink
	recheck *recheck
	leasing *leasing
	begun   bool // the jobs that came before the first time limit have been seen to
}

// age starts each event that may use a pool.
func (s *stays) age(now proto.Time, out *Outbox) {
	if dropped := s.fleet.Age(now); dropped != nil {
		s.onDropped(now, dropped, out)
	}
}

func (s *stays) onDropped(now proto.Time, dropped []*fleet.Worker, out *Outbox) {
	for _, v := range dropped {
		s.recheck.probeAgain(now, v)
	}
	s.central.own.WorkersChanged(now)
	s.leasing.onPoolsShrunk(out)
}

// beginIfDue follows the arrival of a worker or an allocator.
func (s *stays) beginIfDue(now proto.Time, out *Outbox) {
	if s.begun || !s.fleet.Timed() {
		return
	}
	s.begun = true
	for _, j := range s.jobs.inOrder() {
		if j.lease == nil {
			j.tasks.Regroup(func(a *task.Attempt) int { return s.grouper.timed(j, a.Group(), j.tasks.Task(a.Index())) })
		}
		j.groups.attendToAll()
		j.affinity.lasts = timeOfJob(j)
		s.siting.regroup(now, j, out)
	}
}

// review moves a job to other pools if its tasks have turned out to take another time.
func (s *stays) review(now proto.Time, j *Job, out *Outbox) {
	if s.begun && j.Counts.Pending > 0 {
		s.retime(now, j, out)
	}
}

func (s *stays) retime(now proto.Time, j *Job, out *Outbox) {
	if lasts := timeOfJob(j); lasts != j.affinity.lasts {
		j.affinity.lasts = lasts
		s.siting.regroup(now, j, out)
		if j.lease != nil {
			s.leasing.onPoolsShrunk(out)
		}
	}
}

// timeOfJob is zero if nothing is known, and for tasks so quick that they end in any worker's last moments.
func timeOfJob(j *Job) time.Duration {
	if takes := within(j.times.Takes(), j.Spec.Timeout); takes >= time.Second {
		return max(roundUp(takes), j.affinity.leastLasts)
	}
	return j.affinity.leastLasts
}

// within is an expected time, or the timeout if that is less or all that is known.
func within(expected, timeout time.Duration) time.Duration {
	return min(cmp.Or(expected, timeout), cmp.Or(timeout, expected))
}

// stepOf keeps the times few, so that jobs share pools, and stay in them while their means wander.
func stepOf(d time.Duration) time.Duration {
	switch {
	case d < 10*time.Second:
		return 100 * time.Millisecond
	case d < 2*time.Minute:
		return time.Second
	case d < 20*time.Minute:
		return 10 * time.Second
	case d < 2*time.Hour:
		return time.Minute
	}
	return 5 * time.Minute
}

func roundUp(d time.Duration) time.Duration { return (d + stepOf(d) - 1).Truncate(stepOf(d)) }

// timed is the number of the group for a task, given that of one with the rest of its need.
func (gr *grouper) timed(j *Job, number int, t *job.Task) int {
	var lasts time.Duration
	if o := t.Overrides; o != nil && (o.Estimate > 0 || o.Timeout != nil) {
		lasts = roundUp(within(j.Spec.EstimateOf(t), j.Spec.TimeoutOf(t)))
	}
	return gr.lasting(j, number, lasts)
}

// lasting is the number of the group that is like another but for its time.
func (gr *grouper) lasting(j *Job, number int, lasts time.Duration) int {
	need := j.groups.all[number].need
	if need.Lasts == lasts || len(j.groups.all) >= job.MaxNeeds {
		return number
	}
	need.Lasts = lasts
	return gr.groupFor(j, need)
}

// outOfTime reports whether a worker's time limit explains the loss of its attempts.
func outOfTime(now proto.Time, v *fleet.Worker) bool {
	if v.Gone() {
		now = v.Left()
	}
	return now >= v.LeavesAt()-leavingSlack
}

// onCutShort has an idle task, which ran for some time until its worker's time was up, wait for a worker with more.
// It says why the task must end instead, or nothing.
func (s *stays) onCutShort(j *Job, a *task.Attempt, v *fleet.Worker, ran time.Duration) (cause string) {
	lasts, cause := s.nextTime(j, a, v, ran)
	if cause == "" {
		a.Regroup(s.grouper.lasting(j, a.Group(), lasts))
	}
	return cause
}

// onGangCutShort is the same for a gang, whose first task stands for all. It is moved once it waits again.
func (s *stays) onGangCutShort(j *Job, v *fleet.Worker) (cause string) {
	first := &j.tasks.Attempts()[0]
	j.affinity.leastLasts, cause = s.nextTime(j, first, v, v.LeavesAt()-first.GrantedAt())
	return cause
}

// nextTime is twice the time that a task had. If no worker in sight has that, a new one like the last may do.
func (s *stays) nextTime(j *Job, a *task.Attempt, v *fleet.Worker, ran time.Duration) (lasts time.Duration, cause string) {
	fresh := proto.Scaled(v.Info.Stay, freshShare)
	fresh = fresh.Truncate(stepOf(fresh))
	if ran >= fresh-leavingSlack {
		outlived := j.affinity.countOutlived(a.Index())
		if outlived >= mostOutlived {
			return 0, fmt.Sprintf("it outlasted the time limits of %d workers, last that of %s after %v; give the workers a longer limit, or divide the task",
				outlived, v.Info.Name, ran.Round(stepOf(ran)))
		}
	}
	need := hardNeed(&j.Spec, j.groups.of(a).need)
	before := cmp.Or(need.Lasts, j.affinity.lasts)
	need.Lasts = roundUp(within(proto.Scaled(max(1, ran), 2*v.DeclaredSpeed()), j.Spec.TimeoutOf(j.tasks.Task(a.Index()))))
	if s.fleet.Pool(need).Workers() == 0 && !s.fleet.Expects(&need) {
		need.Lasts = min(need.Lasts, proto.Scaled(fresh, v.DeclaredSpeed()))
	}
	return max(before, need.Lasts), ""
}

func (a *affinity) countOutlived(index int) int {
	if a.outlived == nil {
		a.outlived = map[int]int{}
	}
	a.outlived[index]++
	return a.outlived[index]
}

// ReliesOn reports whether a worker has values that some unfinished job may yet read, or a part in a lease.
func (s *Scheduler) ReliesOn(worker proto.NodeID) bool {
	for _, j := range s.jobs.byID {
		if j.products != nil && j.products.KeptBy(worker) || j.lease != nil && s.leaseReliesOn(j, worker) {
			return true
		}
	}
	return false
}

// leaseReliesOn also keeps the first workers of a lease while an allocator starts the others, or they would never all be there.
func (s *Scheduler) leaseReliesOn(j *Job, worker proto.NodeID) bool {
	if j.lease.stakes.byWorker[worker] != nil {
		return true
	}
	v, need := s.fleet.Worker(worker), j.groups.all[0].needOfNewWorker()
	return v != nil && j.awaitsLease() && j.leasePool().Admits(v) && s.fleet.Expects(&need) && couldGrow(s.fleet, &j.Spec, need, j.lease.size)
}

// onPoolsShrunk has the leases that gather let go of the workers that have too little time left for them.
func (ls *leasing) onPoolsShrunk(out *Outbox) {
	for _, j := range ls.all {
		if j.lease.phase == gathering {
			j.lease.stakes.drop(j.ID, func(s *stake) bool { return !j.leasePool().Admits(s.worker) }, out)
		}
	}
	ls.reviewSoon()
}
