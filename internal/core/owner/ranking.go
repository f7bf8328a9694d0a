package owner

import (
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// fixedRanking is that of the three papers. A job is classed once, by its estimate, and one without is short.
type fixedRanking struct{ classes bool }

func (r fixedRanking) classOf(j *Job) hybrid.Class {
	switch {
	case j.times.Profiled():
		return j.Class
	case r.classes && j.times.ReachesCutoff():
		return hybrid.Long
	}
	return hybrid.Short
}

func (fixedRanking) profile(now proto.Time, j *Job) { j.times.AddToProfile(now, j.Counts.Total) }

func (fixedRanking) admit(*Job)                                                           {}
func (fixedRanking) learn(proto.Time, *Job, *task.Attempt, *fleet.Worker, *proto.Outcome) {}
func (fixedRanking) revise(proto.Time, *Job)                                              {}
func (fixedRanking) reviseAt(*Job) proto.Time                                             { return proto.Never }
func (fixedRanking) urgentAt(*Job) proto.Time                                             { return proto.Never }

// learningRanking corrects a job's class as its tasks run, and judges the workers by its long ones.
type learningRanking struct {
	fleet   *fleet.Fleet
	trials  *fleet.Trials
	central *centralLink
	policy  *policy
}

func (*learningRanking) admit(j *Job) {
	if j.Spec.QoS.Choosy() && !j.times.Known() {
		j.times.PresumeLong() // or it would take any slot until it had proved long
	}
}

func (*learningRanking) classOf(j *Job) hybrid.Class { return j.times.Class() }

func (*learningRanking) profile(now proto.Time, j *Job) {
	if j.sealed && j.times.Known() {
		j.times.AddToProfile(now, j.Counts.Total)
	}
}

func (r *learningRanking) learn(now proto.Time, j *Job, a *task.Attempt, v *fleet.Worker, o *proto.Outcome) {
	t := j.tasks.Task(a.Index())
	if a.Terms().Lane == proto.LongLane {
		r.judgeWorker(now, j, v, fleet.Trial{Succeeded: o.State == job.Succeeded, Ran: o.Ran, Estimate: j.times.SizeOf(t), Others: j.times.Logs()})
	}
	if o.State != job.Failed {
		j.times.Finished(t, proto.Scaled(o.Ran, v.Speed()))
	}
}

func (r *learningRanking) judgeWorker(now proto.Time, j *Job, v *fleet.Worker, trial fleet.Trial) {
	found, changed := r.trials.Judge(r.fleet, v, trial)
	if !changed {
		return
	}
	r.central.report(now, v, found)
	for _, g := range j.groups.all {
		if r.policy.leftToCentral(g) {
			g.cover.drop() // the news goes with its next demand
		}
	}
}

func (*learningRanking) revise(now proto.Time, j *Job) {
	if j.Counts.Running > 0 {
		j.times.StillBusy(now)
	}
}

// reviseAt is when a job with waiting tasks turns long, unless one finishes first.
func (*learningRanking) reviseAt(j *Job) proto.Time {
	if j.Class == hybrid.Long || j.Counts.Running == 0 || j.Counts.Pending == 0 {
		return proto.Never
	}
	return j.times.ProvesLongAt()
}

// urgentAt is when a job has used half of the time that its deadline leaves it to wait.
func (r *learningRanking) urgentAt(j *Job) proto.Time {
	if j.Spec.Deadline == 0 || j.urgent || j.Counts.Pending == 0 {
		return proto.Never
	}
	needs := float64(j.times.Mean()) * (1 + float64(j.Counts.Pending)/float64(max(1, r.fleet.Slots())))
	for _, g := range j.groups.attended() {
		needs = max(needs, float64(g.Path()))
	}
	return j.arrival + time.Duration(max(0, float64(j.Spec.Deadline)-needs)/2)
}
