package worker

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker/fair"
	"github.com/harrier-sched/harrier/internal/job"
)

// source is what the tasks of one message have in common.
type source struct {
	owner *owner
	kind  *proto.Kind
	tiny  bool          // they are a batch
	mean  time.Duration // the estimate of the claim that they answer, if any
	bid   *proto.Bid    // that this claim answered
}

// kindOf is what a task counts as: its own size, for the tenant of the backlog that it came from.
func (s *source) kindOf(t *proto.Assignment) *proto.Kind {
	if !t.Kind.Sized() {
		return s.kind
	}
	return &proto.Kind{Tenant: s.kind.TenantName(), Slots: t.Kind.Slots, Resources: t.Kind.Resources}
}

// slots has the attempts, from their start until they have stopped.
type slots struct {
	attempts    []*Attempt // by slot, made as needed
	unused      []*Attempt
	nextTimeout proto.Time // no attempt times out before this
	nextOverdue proto.Time // nor turns long

	capacity  *capacity
	occupancy *occupancy
	seclusion *seclusion
	owners    *owners
	tenants   *fair.Tenants
}

// admit gives a task a slot. The caller has made sure that it fits.
func (s *slots) admit(now proto.Time, t *proto.Assignment, from *source, gpus []int, out *Outbox) *Attempt {
	if len(s.unused) == 0 {
		s.unused = append(s.unused, &Attempt{Slot: len(s.attempts)})
		s.attempts = append(s.attempts, s.unused[0])
	}
	a := s.unused[len(s.unused)-1]
	s.unused = s.unused[:len(s.unused)-1]
	a.admit(now, t, from)
	a.gpus = gpus
	s.capacity.addRunning(a, 1)
	if a.long {
		s.occupancy.addLong(a, 1, out)
	}
	if a.kind.SecludedFor() > 0 {
		s.seclusion.begin(a)
	}
	return a
}

// start has the shell run an attempt that was admitted.
func (s *slots) start(now proto.Time, a *Attempt, out *Outbox) {
	if a.long || a.Slow { // it becomes a host
		s.capacity.reclass(a, func() { a.start(now, out) })
	} else {
		a.start(now, out)
	}
	s.nextTimeout = min(s.nextTimeout, a.deadline())
	s.nextOverdue = min(s.nextOverdue, a.turnsLongAt())
}

// finish tells the owner of an attempt that has stopped, and frees its slot.
func (s *slots) finish(now proto.Time, a *Attempt, outcome *proto.Outcome, tinyTasks int, out *Outbox) {
	if a.OutcomeDue() {
		suspended := a.suspension.totalBy(now)
		outcome.ID, outcome.Ran, outcome.Lent = a.ID, max(0, cmp.Or(outcome.Ran, now-a.started)-suspended), a.lowered || suspended > 0
		s.owners.reportOutcome(a, outcome, tinyTasks)
	} else {
		s.owners.noteStopped(a)
	}
	if a.tenancy != nil && !a.tenancy.ended {
		s.capacity.reclass(a, a.rest)
		return
	}
	s.tenants.NoteRunTime(a.kind, now-a.started)
	s.release(a, out)
}

// release frees a slot that runs nothing.
func (s *slots) release(a *Attempt, out *Outbox) {
	if a.tenancy != nil {
		out.Vacated = append(out.Vacated, a.Slot)
	}
	s.capacity.addRunning(a, -1)
	if a.long {
		s.occupancy.addLong(a, -1, out)
	}
	if s.seclusion.attempt == a {
		s.seclusion.end()
	}
	a.end()
	s.unused = append(s.unused, a)
}

func (s *slots) restartClock(now proto.Time, a *Attempt) {
	a.restartClock(now)
	s.nextTimeout = min(s.nextTimeout, a.deadline())
}

// timeOut kills the attempts that have run too long. A function may ignore that, so its outcome
// goes at once; a command is sure to stop, so its outcome waits for its output.
func (s *slots) timeOut(now proto.Time, out *Outbox) {
	if now < s.nextTimeout {
		return
	}
	s.nextTimeout = proto.Never
	for _, a := range s.attempts {
		a.excuse(s.capacity.lending.lostBy(now))
		if now < a.deadline() {
			s.nextTimeout = min(s.nextTimeout, a.deadline())
			continue
		}
		a.timeOut(out)
		if a.Task.Command == nil {
			outcome := proto.Outcome{ID: a.ID, State: job.TimedOut, Ran: now - a.started, Fault: a.timeoutFault(nil), Lingers: true}
			s.owners.reportOutcome(a, &outcome, 1)
			a.writeOff(out)
		}
	}
}

// turnLong counts as long the attempts that have run too long to be short, and tells their owners.
func (s *slots) turnLong(now proto.Time, out *Outbox) {
	if now < s.nextOverdue {
		return
	}
	s.nextOverdue = proto.Never
	for _, a := range s.attempts {
		if at := a.turnsLongAt(); now < at {
			s.nextOverdue = min(s.nextOverdue, at)
			continue
		}
		s.capacity.reclass(a, a.turnLong)
		s.occupancy.addLong(a, 1, out)
		s.owners.reportOverdue(a)
	}
}

// retell repeats over an owner's new link which of its attempts have turned long, and which are paused.
func (s *slots) retell(id proto.NodeID) {
	for _, a := range s.attempts {
		if a.long && a.Lane != proto.LongLane && a.Owner == id {
			s.owners.reportOverdue(a)
		}
		if a.pause() != job.NoPause && a.Owner == id {
			s.owners.reportPause(a)
		}
	}
}

// setSuspended stops a host, or lets it go on. One that has been killed goes on by that.
func (s *slots) setSuspended(now proto.Time, a *Attempt, on bool, out *Outbox) {
	s.capacity.reclass(a, func() { a.suspension.set(now, on) })
	switch {
	case on:
		out.Suspends = append(out.Suspends, a)
	case a.live():
		out.Resumes = append(out.Resumes, a)
	}
	s.nextTimeout = min(s.nextTimeout, a.deadline())
	s.owners.reportPause(a)
}

// stop kills an attempt that nobody wants. One that the shell has not heard of ends at once.
func (s *slots) stop(a *Attempt, out *Outbox) {
	begun := a.state != deferred
	s.capacity.reclass(a, func() { a.writeOff(out) })
	if !begun {
		s.finish(a.started, a, nil, 0, out)
	}
}

// writeOff kills an owner's attempts that match.
func (s *slots) writeOff(o *owner, match func(proto.AttemptID) bool, out *Outbox) {
	for _, a := range s.attempts {
		if a.OutcomeDue() && a.owner == o && match(a.ID) {
			s.stop(a, out)
		}
	}
}

// evict kills the attempts that match, and those that have yet to start. One that has timed out keeps its outcome.
func (s *slots) evict(match func(*Attempt) bool, out *Outbox) {
	for _, a := range s.attempts {
		if a.state == deferred || a.live() && match(a) {
			s.stop(a, out)
		}
	}
}

// held is the resources of the attempts that match.
func (s *slots) held(match func(*Attempt) bool) (held job.Resources) {
	for _, a := range s.attempts {
		if match(a) {
			held = held.Plus(a.Resources(), 1)
		}
	}
	return held
}

// owes reports whether an outcome is due to an owner.
func (s *slots) owes(o *owner) bool {
	return slices.ContainsFunc(s.attempts, func(a *Attempt) bool { return a.OutcomeDue() && a.owner == o })
}

// runsAnyOf reports whether an attempt of one of the jobs has yet to stop.
func (s *slots) runsAnyOf(jobs []proto.JobRef) bool {
	return slices.ContainsFunc(s.attempts, func(a *Attempt) bool {
		return a.inSlot() && slices.Contains(jobs, proto.JobRef{Owner: a.Owner, Job: a.ID.Job})
	})
}

// lastStart is when the youngest attempt began, if there is one.
func (s *slots) lastStart() (at proto.Time, found bool) {
	for _, a := range s.attempts {
		if a.inSlot() {
			at, found = max(at, a.started), true
		}
	}
	return at, found
}
