package worker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// attemptState is where an attempt stands. In every state but unused it holds its slots.
type attemptState uint8

const (
	unused    attemptState = iota // it has stopped, and the slot's next task may reuse it
	holding                       // it is a slot of a lease, and has no task
	deferred                      // it waits for a restarted host to stop, and the shell has not heard of it
	running                       // its timeout counts
	stalled                       // it waits for something that the worker lacks, so its timeout does not count
	timedOut                      // it was killed for its timeout, and its outcome is due once it has stopped
	lingering                     // it was killed for its timeout, and no outcome is due any more
	cancelled                     // it was killed because nobody wants its outcome
	restarted                     // it was killed to make room, and runs again later
	declined                      // it was killed since the worker has no room for its files
	unbegun                       // the same, before it had done anything
)

// Attempt is a task in a slot. It is good until [Worker.Finished], when the slot's next task reuses it.
type Attempt struct {
	proto.Assignment
	Owner proto.NodeID
	Slot  int // from 0

	state   attemptState
	tiny    bool
	long    bool // by its lane, or since it has run for its LongAfter
	lowered bool // it has been told to give way to a guest
	rider   bool // it came by a bid
	waiting bool // for a job that it has submitted
	exited  bool // only its output is still being read
	kind    *proto.Kind
	owner   *owner
	started proto.Time
	excused time.Duration // what its timeout has been lengthened by
	lostAt  time.Duration // what hosts had lost when that was last done
	mean    time.Duration // the estimate of its run time, if it came by a claim

	level      int // among the hosts, as of their last survey; the lowest gives way first
	suspension suspension
	gpus       []int
	tenancy    *tenancy // nil unless it is a slot of a lease
}

// GPUs is the units that the attempt has, or has a part of. It must not be changed.
func (a *Attempt) GPUs() []int { return a.gpus }

// Resources is what the attempt holds besides its slots.
func (a *Attempt) Resources() job.Resources { return a.kind.Amounts() }

// Tiny reports whether the attempt is one of a batch that was measured to take microseconds.
func (a *Attempt) Tiny() bool { return a.tiny }

// Slots is how many slots the attempt takes.
func (a *Attempt) Slots() int { return a.kind.Width() }

// Tenant is the tenant of the attempt's job.
func (a *Attempt) Tenant() string {
	tenant, _ := proto.RealTenant(cmp.Or(a.Kind.TenantName(), a.kind.TenantName()))
	return cmp.Or(tenant, job.DefaultTenant)
}

// Opportunistic reports whether the attempt's job is.
func (a *Attempt) Opportunistic() bool {
	_, opportunistic := proto.RealTenant(cmp.Or(a.Kind.TenantName(), a.kind.TenantName()))
	return opportunistic
}

func (a *Attempt) precedence() proto.Precedence {
	return proto.Precedence{Tenant: cmp.Or(a.Kind, a.kind).TenantName(), Priority: a.Priority}
}

// Ending is the state of an attempt whose task has ended in the given one, perhaps by being stopped.
func (a *Attempt) Ending(state job.State) job.State {
	switch {
	case a.overran():
		return job.TimedOut
	case a.state >= cancelled:
		return job.Cancelled
	}
	return state
}

// Restarted reports whether the attempt was killed to make room for another.
func (a *Attempt) Restarted() bool { return a.state == restarted }

func (a *Attempt) inSlot() bool  { return a.state != unused }
func (a *Attempt) live() bool    { return a.state == running || a.state == stalled || a.state == deferred }
func (a *Attempt) overran() bool { return a.state == timedOut || a.state == lingering }

// OutcomeDue reports whether the owner is to hear how the attempt ends.
func (a *Attempt) OutcomeDue() bool { return a.live() || a.state == timedOut }

// deadline is when the attempt times out, as things stand.
func (a *Attempt) deadline() proto.Time {
	if a.state != running || a.Timeout <= 0 || a.suspension.on {
		return proto.Never
	}
	return a.started + a.Timeout + a.excused + a.suspension.total
}

// timeoutFault adds what held the attempt up, if the shell has said.
func (a *Attempt) timeoutFault(cause *job.Fault) *job.Fault {
	message := fmt.Sprintf("it ran past its timeout of %v", a.Timeout)
	if cause != nil && cause.Code == job.FaultTimeout {
		message += ": " + cause.Message
	}
	return &job.Fault{Code: job.FaultTimeout, Message: message}
}

func must(allowed bool) {
	if !allowed {
		panic("worker: an attempt's state does not allow this transition")
	}
}

// admit gives a task the slot. Only an unused attempt can take one.
func (a *Attempt) admit(now proto.Time, t *proto.Assignment, from *source) {
	must(a.state == unused)
	a.Assignment, a.Owner, a.state, a.started = *t, from.owner.id, deferred, now
	a.owner, a.kind, a.tiny, a.mean = from.owner, from.kindOf(t), from.tiny, from.mean
	a.long, a.rider = a.Lane == proto.LongLane, from.bid != nil
}

// start has the shell run a task that was admitted.
func (a *Attempt) start(now proto.Time, out *Outbox) {
	must(a.state == deferred)
	a.state, a.started = running, now
	out.Starts = append(out.Starts, a)
}

// Host reports whether the attempt gives way while the worker runs more than its slots.
func (a *Attempt) Host() bool {
	return a.waiting || (a.long || a.Slow) && a.Yield != proto.NoYield && a.state != deferred
}

// restricted reports whether the attempt is, or may be, long.
func (a *Attempt) restricted() bool { return a.long || a.waiting || a.Lane > proto.StatedLane }

// gone reports whether the attempt has no use for its slot, whether or not another task wants it.
func (a *Attempt) gone() bool { return a.waiting || a.state == restarted || a.state == holding }

// way is how a host would give way now.
func (a *Attempt) way(now proto.Time) proto.Yield {
	if a.exited || !a.live() || a.suspension.overdrawn(now) {
		return proto.ShareYield
	}
	return a.Yield
}

func (a *Attempt) pause() job.Pause {
	switch {
	case a.waiting:
		return job.Awaiting
	case a.suspension.on:
		return job.Suspended
	}
	return job.NoPause
}

// turnsLongAt is Never for one that will not. One that was killed may never stop, so it turns long too.
func (a *Attempt) turnsLongAt() proto.Time {
	if !a.inSlot() || a.state == deferred || a.long || a.LongAfter <= 0 {
		return proto.Never
	}
	return a.started + a.LongAfter
}

// turnLong is for an attempt that has outlasted what a short one may take.
func (a *Attempt) turnLong() {
	must(a.inSlot() && !a.long)
	a.long = true
}

// lower has the shell give a host the lowest priority, which it keeps.
func (a *Attempt) lower(lost time.Duration, out *Outbox) {
	must(a.Host() && !a.lowered)
	a.lowered, a.lostAt = true, lost
	out.Lowers = append(out.Lowers, a)
}

// excuse keeps the time that a host has lost to guests from counting against its timeout. It rounds up, so that
// a host that makes no progress is not looked at without end.
func (a *Attempt) excuse(lost time.Duration) {
	const least = 10 * time.Millisecond
	if a.lowered && lost > a.lostAt {
		more := max(least, lost-a.lostAt)
		a.excused, a.lostAt = a.excused+more, a.lostAt+more
	}
}

// StopClock keeps an attempt from timing out while it waits for something that its worker lacks.
// One that has been killed stays so.
func (a *Attempt) StopClock() {
	if a.state == running {
		a.state = stalled
	}
}

// restartClock counts the attempt's time from now. One that has been killed stays so.
func (a *Attempt) restartClock(now proto.Time) {
	a.started = now
	a.suspension.restartClock(now)
	if a.state == stalled {
		a.state = running
	}
}

// resumeClock is restartClock for an attempt that keeps the time that it has used.
func (a *Attempt) resumeClock(stopped time.Duration) {
	if a.state == stalled {
		a.state, a.excused = running, a.excused+stopped
	}
}

// decline has the shell kill an attempt that is to run elsewhere.
func (a *Attempt) decline(begun bool, out *Outbox) {
	must(a.live())
	a.state = unbegun
	if begun {
		a.state = declined
	}
	out.Kills = append(out.Kills, a)
}

// Exited lifts the timeout of a command that has ended in time, and whose output is still being read.
func (a *Attempt) Exited() {
	a.exited = true
	if !a.overran() {
		a.Timeout = 0
	}
}

// timeOut has the shell kill the attempt. Only one whose timeout counts can time out.
func (a *Attempt) timeOut(out *Outbox) {
	must(a.state == running)
	a.state = timedOut
	out.Kills = append(out.Kills, a)
}

// writeOff says that no outcome is due any more, so one must have been. It has the shell kill the attempt,
// unless its timeout already has.
func (a *Attempt) writeOff(out *Outbox) {
	must(a.OutcomeDue())
	if a.state == timedOut {
		a.state = lingering
		return
	}
	if a.state != deferred {
		out.Kills = append(out.Kills, a)
	}
	a.state = cancelled
}

// restart has the shell kill a host, which then runs again at no cost in retries.
func (a *Attempt) restart(out *Outbox) {
	must(a.live() && a.Yield == proto.RestartYield)
	a.state = restarted
	out.Kills = append(out.Kills, a)
}

// end forgets an attempt that has stopped. Only this frees its slot; a kill does not.
func (a *Attempt) end() {
	must(a.inSlot())
	*a = Attempt{Slot: a.Slot}
}
