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

func (fixedRanking) laneOf(j *Job) proto.Lane {
	if j.Class == hybrid.Long {
		return proto.LongLane
	}
	return proto.ShortLane
}

func (fixedRanking) describe(_ *Job, _ *task.Attempt, given *proto.Assignment) {
	given.Yield = proto.NoYield
}

func (fixedRanking) mostRunning(*Job) int                                                 { return 0 }
func (fixedRanking) identify(*Job, *job.Task)                                             {}
func (fixedRanking) end(*Job)                                                             {}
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
	alike   alike
}

func (*learningRanking) admit(j *Job) {
	if (j.Spec.QoS.Choosy() || j.Spec.Opportunistic) && !j.times.Known() {
		j.times.PresumeLong() // or it would take any slot until it had proved long
	}
}

func (*learningRanking) classOf(j *Job) hybrid.Class { return j.times.Class() }

// misstatedShare is the part of the slots that a tenant's tasks may hold after belying their estimates, before those count for nothing.
const misstatedShare = 50

// A job may have one pilot, and a further one for each slotsPerPilot that can be lent.
const slotsPerPilot = 333

// Of each keptFromOneJob slots that can be lent, one is kept from any one job.
const keptFromOneJob = 10

// laneOf lets no work that has not been seen to be quick take the last slots that are lent.
func (r *learningRanking) laneOf(j *Job) proto.Lane {
	short := j.Class == hybrid.Short
	switch {
	case j.Class == hybrid.Long, j.Spec.Opportunistic:
		return proto.LongLane
	case short && (r.fleet.LendingSlots() == 0 || j.times.Seen() && !j.times.Slow() && j.held.overdue == 0):
		return proto.ShortLane
	case j.held.tenant.Distrusted() && (!short || !j.times.Seen()):
		return proto.UnprovenLane
	case short && (j.times.Seen() || r.believes(j)):
		return proto.StatedLane
	case j.Counts.Running <= r.fleet.LendingSlots()/slotsPerPilot && r.alike.mayTry(j):
		return proto.PilotLane
	}
	return proto.UnprovenLane
}

// believes reports whether a job that is short only by its word is lent slots without a trial. A trial costs
// little to one that could not start all at once anyway, or whose like is about to show what it takes.
func (r *learningRanking) believes(j *Job) bool {
	return j.held.tenant.Misstated() <= r.fleet.Slots()/misstatedShare &&
		j.Counts.Running+j.tasks.Waiting() <= r.fleet.StatedSlots() && r.alike.mayTry(j)
}

// mostRunning keeps a job that was seen to be quick from taking every lent slot, since its next tasks may be long.
// One that has long tasks gains nothing by borrowing from itself. Tiny tasks are spared, since more of those are granted than run.
func (r *learningRanking) mostRunning(j *Job) int {
	hosts := r.fleet.LongSlots()
	switch {
	case hosts == 0 || r.fleet.LendingSlots() == 0 || j.times.Mean() < proto.AheadWork:
		return 0
	case j.lane == proto.ShortLane:
		return max(1, r.fleet.Slots()-max(1, hosts/keptFromOneJob))
	case j.lane == proto.StatedLane && j.held.overdue > 0:
		return r.fleet.Slots()
	}
	return 0
}

// After so many restarts a task only shares, so that it ends some time. Guests come much more often than a
// higher priority does, and need nothing that sharing cannot give, so they have a limit of their own.
const (
	mostRestartsForGuests = 3
	mostRestarts          = 20
)

func (*learningRanking) describe(j *Job, a *task.Attempt, given *proto.Assignment) {
	given.Priority, given.JobTasks = proto.PriorityOf(&j.Spec), j.Counts.Total
	switch yield := j.Spec.Yields(); {
	case yield == job.YieldNever:
		given.Yield = proto.NoYield
	case yield == job.YieldSuspend:
		given.Yield = proto.SuspendYield
	case yield == job.YieldRestart && a.Interruptions() < mostRestarts:
		given.Yield, given.Worn = proto.RestartYield, a.Interruptions() >= mostRestartsForGuests
	}
	if given.Lane != proto.LongLane {
		given.LongAfter, given.Slow = j.times.LongAfter(), j.Class == hybrid.Short && j.times.Slow()
	}
	if given.Lane != proto.ShortLane && j.times.Known() {
		given.Expected = proto.Scaled(j.times.Expected(&given.Task), 1/a.Worker().Speed())
	}
}

func (r *learningRanking) identify(j *Job, first *job.Task) {
	j.times.Identify(first)
	if !j.times.Seen() && j.times.Class() != hybrid.Long {
		r.alike.add(j)
	}
}

func (r *learningRanking) end(j *Job) { r.alike.leave(j) }

func (*learningRanking) profile(now proto.Time, j *Job) {
	if j.sealed && j.times.Known() {
		j.times.AddToProfile(now, j.Counts.Total)
	}
}

func (r *learningRanking) learn(now proto.Time, j *Job, a *task.Attempt, v *fleet.Worker, o *proto.Outcome) {
	t := j.tasks.Task(a.Index())
	if a.Terms().Lane == proto.LongLane && !o.Lent {
		r.judgeWorker(now, j, v, fleet.Trial{Succeeded: o.State == job.Succeeded, Ran: o.Ran, Estimate: j.times.SizeOf(t), Others: j.times.Logs()})
	}
	if o.State != job.Failed {
		first := !j.times.Seen()
		j.times.Finished(t, proto.Scaled(o.Ran, v.Speed()), j.Counts.Running)
		if first && j.times.Seen() {
			r.alike.tell(j)
		}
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
