package task

import (
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// The tasks of a job with a lease wait in no line, since no claim may take them. They are blocked until the owner starts them.

func (t *Table) leased() bool { return t.cfg.Spec.Lease != nil }

// putBack has an idle task wait again, ahead of new ones.
func (t *Table) putBack(a *Attempt) {
	if t.leased() {
		a.block()
	} else {
		t.lines.put(a, true)
	}
}

// Start grants such a task to the worker that has its slot.
func (t *Table) Start(now proto.Time, index int, v *fleet.Worker) *Attempt {
	a := &t.attempts[index]
	a.unblock()
	a.number, a.terms, a.grantedAt = a.number+1, Terms{Lane: proto.LongLane}, now
	t.bind(a, v)
	t.noteTry(a)
	t.cfg.Summary.Counts.Pending--
	t.cfg.Summary.Counts.Running++
	return a
}

// End gives such a task a result, unless it has one, and stops it if it runs.
func (t *Table) End(now proto.Time, index int, r job.Result, out *proto.Mail) {
	switch a := &t.attempts[index]; a.state {
	case Granted:
		out.Send(a.worker.ID, &proto.Settled{Attempts: []proto.AttemptID{t.ID(a)}})
		t.interrupt(now, a, r)
	case Blocked, Resting:
		t.lines.withdraw(a)
		t.Finish(now, a, &r)
	}
}
