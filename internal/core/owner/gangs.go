package owner

import (
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// maxGangLosses ends a gang whose attempts keep being lost. It is lower than a task's, since a gang cannot be secluded.
const maxGangLosses = 10

// gangs starts a task in each slot of a lease, and ends them as one. A task that has succeeded stays granted until all have, since
// it may have to run again. So a gang's tasks all wait, are all granted, or have all ended, except just after a restore.
type gangs struct {
	fleet *fleet.Fleet
	jobs  *roster
	stays *stays
}

func (g *gangs) begin(now proto.Time, j *Job, out *Outbox) {
	j.progress.ExpectEnd(now, j.times.Mean())
	for index, s := range j.lease.slots {
		run(now, j, index, index, g.fleet.Worker(s.worker), out)
	}
}

func (*gangs) tend(proto.Time, *Job, *Outbox) {}

func (g *gangs) onOutcome(now proto.Time, j *Job, a *task.Attempt, outcome *proto.Outcome, out *Outbox) {
	l, index := j.lease, a.Index()
	if outcome.State == job.Succeeded {
		if l.slots[index].outcome == nil {
			l.finished++
		}
		l.slots[index].outcome = new(*outcome)
		if l.finished == l.size {
			g.conclude(now, j, nil, out)
		}
		return
	}
	l.slots[index].outcome = new(*outcome)
	failures := 0
	for i := range j.tasks.Attempts() {
		failures = j.tasks.Attempts()[i].CountFailure()
	}
	why := outcome.State.String()
	if outcome.Fault != nil {
		why = outcome.Fault.Message
	}
	if permanent := outcome.Fault != nil && outcome.Fault.Code == job.FaultPermanent; permanent || failures > j.Spec.Retries {
		g.conclude(now, j, &job.Result{State: job.Failed, Fault: gangFault(index, "failed", why)}, out)
		return
	}
	out.Mishaps = append(out.Mishaps, Mishap{Attempt: outcome.ID, Worker: a.Worker().Info.Name, Fault: outcome.Fault})
	g.startOver(now, j, index, j.Spec.RetryPause(failures), out)
}

func gangFault(index int, how, why string) *job.Fault {
	return &job.Fault{Code: job.FaultGang, Message: fmt.Sprintf("its gang has ended, since rank %d %s: %.500s", index, how, why)}
}

func (g *gangs) onLost(now proto.Time, j *Job, a *task.Attempt, why string, out *Outbox) {
	index := a.Index()
	g.discard(j, index, out)
	j.lease.slots[index].outcome = &proto.Outcome{ID: j.tasks.ID(a), State: job.Lost, Fault: &job.Fault{Code: job.FaultLost, Message: why}}
	g.onSlotLost(now, j, index, why, out)
}

func (g *gangs) onSlotLost(now proto.Time, j *Job, index int, why string, out *Outbox) {
	var outlasted string
	if s := j.lease.stakes.byWorker[j.lease.slots[index].worker]; s != nil && outOfTime(now, s.worker) {
		outlasted = g.stays.onGangCutShort(j, s.worker)
	}
	switch {
	case outlasted != "":
		g.conclude(now, j, &job.Result{State: job.Lost, Fault: gangFault(index, "was lost", outlasted)}, out)
	case j.Spec.AtMostOnce, j.Counts.Ended() > 0:
		g.conclude(now, j, &job.Result{State: job.Lost, Fault: gangFault(index, "was lost", why)}, out)
	case j.tasks.Attempts()[index].Interruptions()+1 >= maxGangLosses:
		g.conclude(now, j, &job.Result{State: job.Lost, Fault: gangFault(index, fmt.Sprintf("was lost, as some task was in each of %d attempts", maxGangLosses), why)}, out)
	default:
		g.startOver(now, j, index, 0, out)
	}
}

// discard drops an outcome that will not be a result.
func (g *gangs) discard(j *Job, index int, out *Outbox) {
	if s := &j.lease.slots[index]; s.outcome != nil {
		out.leaveOver(s.outcome)
		if v := g.fleet.Worker(s.worker); v != nil {
			g.jobs.supply.onUnwanted(v, s.outcome, out)
		}
		s.outcome = nil
	}
}

// startOver stops the tasks that still run, and has all of them wait for new slots.
func (g *gangs) startOver(now proto.Time, j *Job, culprit int, pause time.Duration, out *Outbox) {
	l := j.lease
	for index := range j.tasks.Attempts() {
		a := &j.tasks.Attempts()[index]
		if a.State() != task.Granted {
			continue
		}
		if index != culprit {
			out.Mishaps = append(out.Mishaps, Mishap{Attempt: j.tasks.ID(a), Worker: a.Worker().Info.Name, Restarted: true})
		}
		if l.hasFinished(index) {
			g.discard(j, index, out)
			a = j.tasks.Conclude(a, &out.Mail)
		} else {
			a = j.tasks.TakeBack(index, &out.Mail)
		}
		j.tasks.RequeueAt(now, a, now+pause)
	}
	j.letGo(queued, out)
	l.slots, l.finished, l.dormant = nil, 0, true
	l.reason, l.message = job.WaitLease, "the tasks of its last attempt have yet to stop"
}

// conclude gives every task its result. Unless all have succeeded, those that were not at fault end as given, so that a retry of
// the job takes them all.
func (g *gangs) conclude(now proto.Time, j *Job, others *job.Result, out *Outbox) {
	for index := range j.lease.slots {
		s, a := &j.lease.slots[index], &j.tasks.Attempts()[index]
		if a.State() == task.Ended {
			continue
		}
		if s.outcome == nil {
			j.tasks.End(now, index, *others, &out.Mail)
			continue
		}
		r := fillResult(&job.Result{}, a.Worker(), s.outcome)
		if s.outcome.State == job.Lost {
			r.State = job.Lost
		}
		if others != nil && r.State == job.Succeeded {
			r.State, r.Fault, r.Output, r.Made = others.State, others.Fault, nil, nil
			g.jobs.supply.onUnwanted(a.Worker(), s.outcome, out)
		}
		s.outcome = nil
		j.tasks.Finish(now, j.tasks.Conclude(a, &out.Mail), r)
	}
}

// restore goes on with a gang that another owner had. That may have been cut off halfway through a change of all its tasks.
// If that was in recording their success, the workers still have the other outcomes, since they keep each slot's last.
func (g *gangs) restore(now proto.Time, j *Job, out *Outbox) {
	l, counts := j.lease, j.Counts
	switch {
	case counts.Running > 0 && counts.Running+counts.Succeeded == counts.Total:
		l.phase, l.finished, l.slots = granted, counts.Succeeded, make([]slot, counts.Total)
		j.book(counts.Running)
		for index, a := range j.tasks.Attempts() {
			if v := a.Worker(); v != nil {
				s := l.stakes.byWorker[v.ID]
				if s == nil {
					s = l.stakes.add(v)
				}
				l.slots[index], s.slots = newSlot(v), append(s.slots, index)
			} else {
				l.slots[index].state = job.SlotReturned
			}
		}
	case counts.Ended() > 0:
		for index := range counts.Total {
			j.tasks.End(now, index, job.Result{State: job.Lost, Fault: &job.Fault{Code: job.FaultLost, Message: "its gang had ended, and its result was lost with its scheduler"}}, &out.Mail)
		}
	case counts.Running > 0:
		g.startOver(now, j, -1, 0, out)
	}
}
