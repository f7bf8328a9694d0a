package owner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/job"
)

// openLeases runs the tasks that a lease's holder places on its slots, those of a slot one after another. It asks for slots back.
type openLeases struct {
	fleet    *fleet.Fleet
	balancer *tenant.Balancer
	jobs     *roster
	freed    func() // is called when a slot has gone
}

// add has some new tasks wait for their slots.
func (o *openLeases) add(now proto.Time, j *Job, first int, out *Outbox) {
	l := j.lease
	for index := first; index < j.Counts.Total && l.phase >= granted; index++ {
		if j.tasks.Attempts()[index].State() != task.Blocked {
			continue
		}
		switch number := j.tasks.Task(index).Slot(); {
		case l.phase == over:
			j.tasks.End(now, index, l.ending(), &out.Mail)
		case l.slots[number].state.Gone():
			j.tasks.End(now, index, l.slots[number].ending(), &out.Mail)
		default:
			l.slots[number].waiting, l.due = append(l.slots[number].waiting, index), append(l.due, number)
		}
	}
}

// ending is what the tasks of a lease that is over end as.
func (l *lease) ending() job.Result {
	return job.Result{State: job.Lost, Fault: &job.Fault{Code: job.FaultLost, Message: "its lease has ended: " + l.message}}
}

// ending is what the tasks of a slot that is gone end as.
func (s *slot) ending() job.Result {
	if s.state == job.SlotReturned {
		return job.Result{State: job.Cancelled, Fault: &job.Fault{Code: job.FaultTaskCancelled, Message: "its slot was given back"}}
	}
	return job.Result{State: job.Lost, Fault: &job.Fault{Code: job.FaultLost, Message: "its slot was lost: " + s.why}}
}

func (o *openLeases) begin(now proto.Time, j *Job, out *Outbox) {
	j.lease.taken = map[int]int{}
	o.add(now, j, 0, out)
}

// tend takes the recalled slots whose time is up, and starts the next task in each that has come free.
func (o *openLeases) tend(now proto.Time, j *Job, out *Outbox) {
	l := j.lease
	if l.recallAt <= now {
		o.takeRecalled(now, j, out)
	}
	if j.heldBack() || l.phase != granted {
		return
	}
	for _, number := range l.due {
		s := &l.slots[number]
		v := o.fleet.Worker(s.worker)
		if v == nil || o.busy(j, s, v) {
			continue
		}
		if s.task.Number > 0 {
			delete(l.taken, s.task.Index)
		}
		for len(s.waiting) > 0 {
			index := s.waiting[0]
			if s.waiting = s.waiting[1:]; j.tasks.Attempts()[index].State() == task.Blocked { // or else it was cancelled
				l.taken[index] = number
				run(now, j, number, index, v, out)
				break
			}
		}
	}
	l.due = l.due[:0]
}

func (o *openLeases) busy(j *Job, s *slot, v *fleet.Worker) bool {
	_, stopping := o.jobs.stopping[v][s.task]
	return s.task.Number > 0 && (stopping || j.tasks.Runs(s.task.Index, s.task.Number))
}

func (o *openLeases) onOutcome(now proto.Time, j *Job, a *task.Attempt, outcome *proto.Outcome, out *Outbox) {
	r := fillResult(&job.Result{}, a.Worker(), outcome)
	j.tasks.Finish(now, j.tasks.Conclude(a, &out.Mail), r)
}

// sendAgain is for a task that was lost on its way to its slot.
func (o *openLeases) sendAgain(now proto.Time, j *Job, a *task.Attempt, out *Outbox) {
	s := &j.lease.slots[j.lease.taken[a.Index()]]
	s.waiting = slices.Insert(s.waiting, 0, a.Index())
	j.tasks.HandBack(now, a, &out.Mail)
	o.jobs.touch(j)
}

// onLost also loses the task's slot, since the next task may count on what this one did.
func (o *openLeases) onLost(now proto.Time, j *Job, a *task.Attempt, why string, out *Outbox) {
	number, r := j.lease.taken[a.Index()], (&slot{state: job.SlotLost, why: why}).ending()
	r.Worker = a.Worker().Info.Name
	j.tasks.Finish(now, j.tasks.Conclude(a, &out.Mail), &r)
	o.onSlotLost(now, j, number, why, out)
}

func (o *openLeases) onSlotLost(now proto.Time, j *Job, number int, why string, out *Outbox) {
	o.remove(now, j, number, job.SlotLost, why, out)
}

// renew gives back all of some slots, or none.
func (o *openLeases) renew(now proto.Time, j *Job, giveBack []int, out *Outbox) *job.Error {
	l := j.lease
	for _, number := range giveBack {
		switch {
		case number < 0 || number >= l.size:
			return job.Errorf(job.NotFound, "there is no slot %d; those of the lease are numbered from 0 to %d", number, l.size-1)
		case l.phase < granted:
			return job.Errorf(job.Invalid, "the lease has not been granted yet; wait for that, or give up all of it")
		}
	}
	for i := 0; i < len(giveBack) && l.phase == granted; i++ {
		o.remove(now, j, giveBack[i], job.SlotReturned, "", out)
	}
	j.renewLease(now)
	o.jobs.touch(j)
	return nil
}

// remove takes a slot from a granted lease, and ends its tasks.
func (o *openLeases) remove(now proto.Time, j *Job, number int, as job.SlotState, why string, out *Outbox) {
	l := j.lease
	s := &l.slots[number]
	if s.state.Gone() {
		return
	}
	s.state, s.why = as, why
	if s.task.Number > 0 {
		j.tasks.End(now, s.task.Index, s.ending(), &out.Mail)
	}
	for _, index := range s.waiting {
		j.tasks.End(now, index, s.ending(), &out.Mail)
	}
	s.waiting = nil
	at := l.stakes.byWorker[s.worker]
	if at.slots = slices.DeleteFunc(at.slots, func(other int) bool { return other == number }); len(at.slots) == 0 {
		l.stakes.drop(j.ID, func(other *stake) bool { return other == at }, out)
	} else if !at.worker.Gone() {
		l.stakes.ask(at, &proto.Hold{Job: j.ID, Slots: slices.Clone(at.slots)}, out)
	}
	j.book(l.booking - 1)
	j.noteLeaseChanged(out)
	o.jobs.touch(j)
	o.freed()
}

func (o *openLeases) takeRecalled(now proto.Time, j *Job, out *Outbox) {
	l := j.lease
	l.recallAt = proto.Never
	for number := range l.slots {
		switch s := &l.slots[number]; {
		case s.state != job.SlotRecalled:
		case s.lostAt <= now:
			o.remove(now, j, number, job.SlotLost, fmt.Sprintf("it was not given back within %v, though %s", graceOf(j), s.why), out)
		default:
			l.recallAt = min(l.recallAt, s.lostAt)
		}
	}
}

func graceOf(j *Job) proto.Time { return cmp.Or(j.Spec.Lease.Grace, job.DefaultGrace) }

// recallable is false for a lease of one slot, which is as a long task is: an actor lives in one.
func recallable(j *Job) bool {
	return !j.Spec.Lease.Gang && j.lease.size > 1 && j.lease.phase == granted && j.lease.booking > 0
}

// recall asks for the slots on workers that are leaving, and for those beyond each tenant's part. The lowest priority and the
// latest lease go first, and each keeps one slot.
func (o *openLeases) recall(now proto.Time, all []*Job, out *Outbox) {
	type pot struct {
		tenant *tenant.Tenant
		kind   *proto.Kind
	}
	recalled := map[*tenant.Tenant]int{} // slots
	for _, j := range all {
		for number := 0; recallable(j) && number < len(j.lease.slots); number++ {
			s := &j.lease.slots[number]
			if v := o.fleet.Worker(s.worker); s.state == job.SlotHeld && v != nil && v.Draining() {
				o.ask(now, j, s, "its worker is leaving", out)
			}
			if s.state == job.SlotRecalled {
				recalled[j.held.tenant] += j.leaseKind().Width()
			}
		}
	}
	excess := map[pot]int{}
	for _, j := range slices.Backward(all) {
		if !recallable(j) {
			continue
		}
		t, kind := j.held.tenant, j.leaseKind()
		if _, known := excess[pot{t, kind}]; !known {
			excess[pot{t, kind}] = o.balancer.Excess(t, kind)
		}
		if wanted := excess[pot{t, kind}] - recalled[t]/kind.Width(); wanted > 0 {
			held := j.spareSlots()
			for _, s := range held[:max(0, min(wanted, len(held)-1))] {
				o.ask(now, j, s, "other work waits, or its tenant is over its cap", out)
				recalled[t] += kind.Width()
			}
		}
	}
}

// spareSlots is those that a lease holds and has not been asked for: the idle ones first, and otherwise the last.
func (j *Job) spareSlots() []*slot {
	var idle, busy []*slot
	for number := range slices.Backward(j.lease.slots) {
		switch s := &j.lease.slots[number]; {
		case s.state != job.SlotHeld:
		case s.task.Number > 0 && j.tasks.Runs(s.task.Index, s.task.Number):
			busy = append(busy, s)
		default:
			idle = append(idle, s)
		}
	}
	return append(idle, busy...)
}

func (o *openLeases) ask(now proto.Time, j *Job, s *slot, why string, out *Outbox) {
	s.state, s.why, s.lostAt = job.SlotRecalled, why, now+graceOf(j)
	j.lease.recallAt = min(j.lease.recallAt, s.lostAt)
	j.noteLeaseChanged(out)
	o.jobs.touch(j)
}
