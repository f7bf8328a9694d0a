package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// maxHandBacks is after how many a task is no longer offered on at once. An offer fails if it crosses a claim,
// which then gets none and so invites the next offer. That could go on for ever, so such a task is left for a claim.
const maxHandBacks = 3

// maxRoomless is how many of a task's attempts may find a store too full before it fails. Each has waited half a minute for room.
const maxRoomless = 10

// loss is why an attempt will have no outcome.
type loss uint8

const (
	workerLeft loss = iota
	workerDied
	storeFull
)

// outcomes decides what becomes of a task when its attempt ends, comes back or is lost.
type outcomes struct {
	jobs    *roster
	queuer  *queuer
	grouper *grouper
	judge   *judge
	stays   *stays
	sizing  *sizing
	leasing *leasing
	policy  *policy
}

// take goes through all that a report says of attempts. It returns those to settle, and whether
// the room in the report may be offered to the tasks that came back.
func (o *outcomes) take(now proto.Time, v *fleet.Worker, r *proto.Report, out *Outbox) (settled []proto.AttemptID, mayOffer bool) {
	var j *Job
	for i := range r.Outcomes {
		outcome := &r.Outcomes[i]
		var a *task.Attempt
		if j != nil && j.ID == outcome.ID.Job {
			a = j.tasks.Find(v, outcome.ID)
		} else {
			j, a = o.jobs.find(v, outcome.ID)
		}
		if a != nil {
			o.onOutcome(now, j, a, outcome, out)
		} else if !outcome.Lingers {
			out.leaveOver(outcome)
			o.jobs.supply.onUnwanted(v, outcome, out)
			o.onStopped(v, outcome.ID)
		}
		if outcome.Kept {
			settled = append(settled, outcome.ID)
		}
	}
	for _, id := range r.Overdue {
		if j, a := o.jobs.find(v, id); a != nil && !a.Terms().Long() {
			j.tasks.TurnLong(a, overrunOn(v))
			j.times.Outlasted(now - a.GrantedAt())
			j.groups.attendToAll()
			o.queuer.changed(j)
		}
	}
	for _, p := range r.Pauses {
		if j, a := o.jobs.find(v, p.ID); a != nil {
			j.tasks.Pause(a, min(p.Why, job.Awaiting))
			o.jobs.touch(j)
		}
	}
	for _, id := range r.Restarted {
		if j, a := o.jobs.find(v, id); a != nil {
			j.held.restarts++
			o.restart(now, j, a, out)
		}
		o.onStopped(v, id)
	}
	for _, back := range r.GivenBack {
		if j, a := o.jobs.find(v, back.ID); a != nil {
			o.onGivenBack(now, j, a, back.Begun, out)
		}
		o.onStopped(v, back.ID)
	}
	mayOffer = true
	for _, id := range r.Returned {
		j, a := o.jobs.find(v, id)
		if a == nil {
			o.onStopped(v, id)
			continue
		}
		handBacks := a.CountHandBack(maxHandBacks)
		mayOffer = mayOffer && handBacks < maxHandBacks
		o.onHandBack(now, j, a, r.Late, out)
	}
	for _, id := range r.Stopped {
		if j, a := o.jobs.find(v, id); a != nil { // it was adopted while it was being stopped
			o.lose(now, j, a, workerLeft, out)
		}
		o.onStopped(v, id)
	}
	return settled, mayOffer
}

// overrunOn is for an attempt that the worker has just reported to have turned long.
func overrunOn(v *fleet.Worker) task.Overrun {
	if v.LongSlots() > v.Slots {
		return task.Overstaying
	}
	return task.Overdue
}

func (o *outcomes) onOutcome(now proto.Time, j *Job, a *task.Attempt, outcome *proto.Outcome, out *Outbox) {
	o.jobs.touch(j)
	outgrown := outcome.Used != nil && o.sizing.learn(j, a, outcome)
	if (outcome.Crowded || outgrown) && !j.Spec.AtMostOnce && a.Interruptions() < task.MaxLosses {
		out.leaveOver(outcome)
		o.restart(now, j, a, out)
		return
	}
	if outcome.Lingers {
		o.jobs.stopping.await(j, a)
	}
	if j.lease != nil {
		o.leasing.tenureOf(j).onOutcome(now, j, a, outcome, out)
		return
	}
	v, succeeded := a.Worker(), outcome.State == job.Succeeded
	permanent := outcome.Fault != nil && outcome.Fault.Code == job.FaultPermanent
	switch {
	case succeeded:
		a = j.tasks.Succeed(a, outcome.Ran, &out.Mail)
	case permanent:
		a = j.tasks.Conclude(a, &out.Mail)
	default:
		a = j.tasks.Abandon(a, &out.Mail)
	}
	if a == nil {
		out.leaveOver(outcome)
		return
	}
	o.learn(now, j, a, v, outcome)

	retried := false
	if !succeeded {
		failures := a.CountFailure()
		retried = !permanent && j.tasks.Stopped() == nil && failures <= j.Spec.RetriesOf(j.tasks.Task(a.Index()))
	}
	o.judge.onOutcome(now, j, v, outcome, retried, out)
	if retried {
		out.leaveOver(outcome)
		out.Mishaps = append(out.Mishaps, Mishap{Attempt: outcome.ID, Worker: v.Info.Name, Fault: outcome.Fault})
		j.tasks.RequeueAt(now, a, now+j.Spec.RetryPause(a.Failures()))
		return
	}
	j.tasks.Finish(now, a, fillResult(&job.Result{}, v, outcome))
	o.haltIfDue(now, j, out)
}

// fillResult is for a zero Result. One that was returned would be copied, which is slow just after it was written.
func fillResult(r *job.Result, v *fleet.Worker, outcome *proto.Outcome) *job.Result {
	r.State = outcome.State
	if r.State != job.Succeeded && r.State != job.TimedOut {
		r.State = job.Failed
	}
	r.Worker, r.Boot, r.Ran, r.Used = v.Info.Name, uint64(v.ID), outcome.Ran, outcome.Used
	r.Output, r.Process, r.Fault, r.Made, r.Added = outcome.Output, outcome.Process, outcome.Fault, outcome.Made, outcome.Added
	return r
}

// learn takes what an attempt that has ended says of its task, its job and its worker.
func (o *outcomes) learn(now proto.Time, j *Job, a *task.Attempt, v *fleet.Worker, outcome *proto.Outcome) {
	g := j.groups.of(a)
	if j.tasks.HasSuspects() {
		j.tasks.Acquit(a)
		o.grouper.seclude(j, a)
	}
	g.rounds.noteCalm()
	j.charge(v, g.Kind(), outcome.Ran)
	if outcome.State != job.Failed { // a task that fails at once says nothing of how long the others take
		g.Pool().Measure(outcome.Ran)
	}
	o.policy.learn(now, j, a, v, outcome)
}

// onHandBack takes an attempt that never started. Late says that it was granted ahead, and its moment passed.
func (o *outcomes) onHandBack(now proto.Time, j *Job, a *task.Attempt, late bool, out *Outbox) {
	if j.lease != nil {
		o.leasing.lose(now, j, a, out)
		return
	}
	if g := j.groups.of(a); late {
		g.Pool().NoteLate()
	} else {
		o.policy.onNoRoom(now, g, a)
	}
	j.tasks.HandBack(now, a, &out.Mail)
	o.jobs.touch(j)
}

func (o *outcomes) onGivenBack(now proto.Time, j *Job, a *task.Attempt, begun bool, out *Outbox) {
	if j.lease != nil {
		o.leasing.onLost(now, j, a, "the store of "+a.Worker().Info.Name+" was too full", out)
		return
	}
	o.judge.onFull(now, j, a.Worker(), out)
	defer o.queuer.changed(j)
	if !begun {
		j.tasks.HandBack(now, a, &out.Mail)
		return
	}
	if roomless := a.CountRoomless(); roomless < maxRoomless {
		o.lose(now, j, a, storeFull, out)
		return
	}
	message := "the store of " + a.Worker().Info.Name + " has stayed too full for it; give the workers a larger --store-size, or release values sooner"
	o.onOutcome(now, j, a, &proto.Outcome{ID: j.tasks.ID(a), State: job.Failed, Fault: &job.Fault{Code: job.FaultStore, Message: message}}, out)
}

// restart has a task wait again that was ended to make room. That costs it nothing.
func (o *outcomes) restart(now proto.Time, j *Job, a *task.Attempt, out *Outbox) {
	if j.lease != nil {
		o.leasing.lose(now, j, a, out)
		return
	}
	out.Mishaps = append(out.Mishaps, Mishap{Attempt: j.tasks.ID(a), Worker: a.Worker().Info.Name, Restarted: true})
	if a = j.tasks.Abandon(a, &out.Mail); a != nil {
		j.tasks.Requeue(now, a)
	}
	o.queuer.changed(j)
}

// lose writes off an attempt that will have no outcome.
func (o *outcomes) lose(now proto.Time, j *Job, a *task.Attempt, why loss, out *Outbox) {
	if j.lease != nil {
		o.leasing.lose(now, j, a, out)
		return
	}
	v := a.Worker()
	out.Mishaps = append(out.Mishaps, Mishap{Attempt: j.tasks.ID(a), Worker: v.Info.Name, Lost: true, Roomless: why == storeFull})
	cutShort, granted := why != storeFull && outOfTime(now, v), a.GrantedAt()
	a = j.tasks.Abandon(a, &out.Mail)
	if a != nil {
		cause := j.tasks.Lose(a, v, why == workerDied && !cutShort)
		o.grouper.seclude(j, a)
		if cutShort && cause == "" {
			cause = o.stays.onCutShort(j, a, v, v.LeavesAt()-granted)
		} else if cutShort {
			cause += ", whose time limit was up"
		}
		if cause == "" {
			j.tasks.Requeue(now, a)
		} else {
			j.tasks.Finish(now, a, &job.Result{State: job.Lost, Worker: v.Info.Name, Fault: &job.Fault{Code: job.FaultLost, Message: cause}})
			o.haltIfDue(now, j, out)
		}
	}
	o.queuer.changed(j)
}

// onStopped frees the place of an attempt that was stopping. It does nothing for any other.
func (o *outcomes) onStopped(v *fleet.Worker, id proto.AttemptID) {
	switch j := o.jobs.stopping.remove(v, id); {
	case j == nil:
	case !j.State.Ended():
		if j.lease != nil {
			j.lease.wake(id.Index)
		}
		o.queuer.changed(j)
	case j.held.tenant.Freed():
		o.queuer.wakeCapped()
	}
}

func (o *outcomes) haltIfDue(now proto.Time, j *Job, out *Outbox) {
	if j.Spec.HaltAfter > 0 && j.tasks.Stopped() == nil && j.Counts.Failures() >= j.Spec.HaltAfter {
		o.stop(now, j, halted, j.Spec.HaltNow, out)
	}
}

// stop ends a job's waiting tasks as one of the stopCauses, and its running ones too if asked.
func (o *outcomes) stop(now proto.Time, j *Job, cause *job.Result, running bool, out *Outbox) {
	j.groups.attendToAll()
	o.jobs.journal.Note(ledger.Entry{Kind: ledger.JobStopped, Job: j.ID, Number: slices.Index(stopCauses, cause)})
	j.tasks.Stop(now, cause, j.groups.lines, running, &out.Mail)
	o.queuer.changed(j)
}
