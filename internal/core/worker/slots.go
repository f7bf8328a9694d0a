package worker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// Attempt is a task in a slot. It is good until Finished, when the slot's next task reuses it.
type Attempt struct {
	proto.Assignment
	Owner proto.NodeID
	Slot  int // from 0

	kind     *proto.Kind
	owner    *owner // nil once no outcome is due
	running  bool
	killed   bool
	timedOut bool
	waits    bool // for something that the worker lacks, with its clock stopped
	batched  bool
	started  proto.Time
	mean     time.Duration
}

// slots is what a worker runs, and the tiny tasks that wait for a moment.
type slots struct {
	total       int
	capacity    job.Resources
	free        job.Resources // neither running nor claimed
	attempts    []*Attempt    // by slot, made as needed
	unused      []*Attempt
	running     int
	restricted  int // of the running, those that the reserve is kept from
	nextTimeout proto.Time

	batches   []batch
	batched   int        // tasks of batches that wait or run
	holdUntil proto.Time // until then, their outcomes may gather

	spareTasks    reuse.Slices[proto.Assignment]
	spareOutcomes reuse.Slices[proto.Outcome]
}

type batch struct {
	owner   *owner
	kind    *proto.Kind
	tasks   []proto.Assignment
	whole   []proto.Assignment // what tasks is the rest of
	expires proto.Time
}

// Running is the number of slots in use.
func (w *Worker) Running() int { return w.running }

// Holding is the resources that running tasks hold.
func (w *Worker) Holding() (held job.Resources) {
	for _, a := range w.attempts {
		held = held.Plus(a.Resources(), 1)
	}
	return held
}

// Resources is what the attempt holds besides its slots.
func (a *Attempt) Resources() job.Resources { return a.kind.Amounts() }

// Tiny reports whether the attempt is one of a batch that was measured to take microseconds.
func (a *Attempt) Tiny() bool { return a.batched }

// Slots is how many slots the attempt takes.
func (a *Attempt) Slots() int { return a.kind.Width() }

// Tenant is the tenant of the attempt's job.
func (a *Attempt) Tenant() string {
	return cmp.Or(a.Kind.TenantName(), a.kind.TenantName(), job.DefaultTenant)
}

// kindIn is what a task counts as: its own size, for the tenant of the backlog that it came from.
func kindIn(t *proto.Assignment, backlog *proto.Kind) *proto.Kind {
	if !t.Kind.Sized() {
		return backlog
	}
	return &proto.Kind{Tenant: backlog.TenantName(), Slots: t.Kind.Slots, Resources: t.Kind.Resources}
}

// accept starts the tasks that fit, and hands the others back. Tasks granted ahead wait, provided
// that one of their message has a slot to pass on. It returns what was handed back.
// Claimed is the claim that they answer, if that still held their room.
func (w *Worker) accept(now proto.Time, o *owner, kind *proto.Kind, tasks []proto.Assignment, claimed *claim, out *Outbox) (returned proto.Want) {
	fits := func(t *proto.Assignment) bool {
		offer := proto.Offer{Room: w.room(), Free: w.free}
		if claimed == nil && w.withholding && kind.SecludedFor() == 0 {
			offer = w.unasked()
		}
		return w.places(now, offer, cmp.Or(t.Kind, kind)).ForLane(t.Lane) > 0
	}
	batched := slices.ContainsFunc(tasks, func(t proto.Assignment) bool { return t.Ahead })
	var ahead []proto.Assignment
	if batched {
		ahead = w.spareTasks.Get(len(tasks))
	}
	started := false
	for i := range tasks {
		switch t := &tasks[i]; {
		case o.superseded != nil && o.superseded[t.ID.Job]:
			w.reportStopped(o, t.ID)
		case t.Ahead && started:
			ahead = append(ahead, *t)
		case !t.Ahead && fits(t):
			if a := w.start(now, o, kindIn(t, kind), t, batched, out); claimed != nil {
				a.mean = claimed.mean
			}
			started = true
			if batched {
				w.batched++
			}
		default:
			w.handBack(o, t.ID)
			returned[min(t.Lane, proto.LongLane)]++
		}
	}
	if len(ahead) > 0 {
		w.batches = append(w.batches, batch{o, kind, ahead, ahead, now + proto.AheadTimeout})
		w.batched += len(ahead)
		w.holdUntil = min(w.holdUntil, now+proto.AheadTimeout)
	}
	return returned
}

func (w *Worker) handBack(o *owner, id proto.AttemptID) {
	r := w.reportTo(o)
	r.Returned = append(r.Returned, id)
}

func (w *Worker) start(now proto.Time, o *owner, kind *proto.Kind, t *proto.Assignment, batched bool, out *Outbox) *Attempt {
	if len(w.unused) == 0 {
		w.unused = append(w.unused, &Attempt{Slot: len(w.attempts)})
		w.attempts = append(w.attempts, w.unused[0])
	}
	a := w.unused[len(w.unused)-1]
	w.unused = w.unused[:len(w.unused)-1]
	*a = Attempt{Assignment: *t, Owner: o.id, Slot: a.Slot, kind: kind, owner: o, running: true, batched: batched, started: now}
	if w.occupy(a, 1, out); kind.SecludedFor() > 0 {
		w.seclusion.begin(a)
	}
	if t.Timeout > 0 {
		w.nextTimeout = min(w.nextTimeout, now+t.Timeout)
	}
	out.Starts = append(out.Starts, a)
	return a
}

func (w *Worker) occupy(a *Attempt, by int, out *Outbox) {
	slots := by * a.kind.Width()
	w.take(a.kind, by)
	if w.running += slots; a.Lane != proto.ShortLane {
		w.restricted += slots
	}
	if a.Lane == proto.LongLane {
		w.occupancy.Version++
		w.occupancy.Long, w.occupancy.Held = w.occupancy.Long+slots, w.occupancy.Held.Plus(a.Resources(), by)
		w.loadChanged = w.loadChanged || by < 0
		out.OccupancyChanged = true
	}
}

// startAhead starts the next tiny task, if a slot is free for it. One at a time is enough, since
// each passes its slot on.
func (w *Worker) startAhead(now proto.Time, out *Outbox) {
	if len(w.batches) == 0 {
		return
	}
	b := &w.batches[0]
	if w.room().ForLane(b.tasks[0].Lane) == 0 {
		return
	}
	w.start(now, b.owner, b.kind, &b.tasks[0], true, out)
	if b.tasks = b.tasks[1:]; len(b.tasks) == 0 {
		w.spareTasks.Put(b.whole)
		w.batches = slices.Delete(w.batches, 0, 1)
	}
}

// handBackAhead returns the tiny tasks whose moment has passed by the given time.
func (w *Worker) handBackAhead(by proto.Time) {
	w.holdUntil = proto.Never
	w.batches = slices.DeleteFunc(w.batches, func(b batch) bool {
		if b.expires > by {
			w.holdUntil = min(w.holdUntil, b.expires)
			return false
		}
		for i := range b.tasks {
			w.handBack(b.owner, b.tasks[i].ID)
		}
		w.reportTo(b.owner).Late = true
		w.batched -= len(b.tasks)
		return true
	})
}

// Exited lifts the timeout of a command that has ended in time, and whose output is still being read.
func (a *Attempt) Exited() {
	if !a.timedOut {
		a.Timeout = 0
	}
}

// Finished frees the slot of an attempt that has stopped. The worker fills in the outcome's ID,
// and Ran unless the shell has measured it.
func (w *Worker) Finished(now proto.Time, a *Attempt, outcome proto.Outcome, out *Outbox) {
	if a.timedOut {
		fault := a.timeoutFault()
		if why := outcome.Fault; why != nil && why.Code == job.FaultTimeout { // the shell knows what held it up
			fault.Message += ": " + why.Message
		}
		outcome.State, outcome.Fault, outcome.Output = job.TimedOut, fault, nil
	}
	size := len(outcome.Output)
	if p := outcome.Process; p != nil {
		size += len(p.Stdout) + len(p.Stderr)
	}
	if a.owner != nil {
		w.report(now, a, outcome)
	} else {
		w.noteStopped(a)
	}
	if w.occupy(a, -1, out); w.seclusion.secluded == a {
		w.seclusion.end()
	}
	if w.accounts != nil {
		w.noteEnded(a.kind, now-a.started)
	}
	batched := a.batched
	*a = Attempt{Slot: a.Slot}
	w.unused = append(w.unused, a)

	if batched {
		// Small outcomes of a batch go back together, when it is done or its time is up.
		if w.batched--; w.batched == 0 {
			w.holdUntil = proto.Never
		} else if w.holdUntil != proto.Never && now < w.holdUntil && size < smallOutcome {
			w.startAhead(now, out)
			return
		}
	}
	w.answerFlags()
	w.maySteal = true
	w.settle(now, out)
}

// noteStopped tells the owner of an attempt for which no outcome is due, now or with an outcome that was kept.
func (w *Worker) noteStopped(a *Attempt) {
	o := w.owner(a.Owner)
	if o != nil {
		w.reportStopped(o, a.ID)
	} else {
		o = w.absentOwner(a.Owner)
	}
	for i := 0; a.timedOut && o != nil && i < len(o.kept); i++ {
		o.kept[i].Lingers = o.kept[i].Lingers && o.kept[i].ID != a.ID
	}
}

func (w *Worker) reportStopped(o *owner, id proto.AttemptID) {
	r := w.reportTo(o)
	r.Stopped = append(r.Stopped, id)
}

// smallOutcome keeps a report of gathered outcomes well under the size of a frame.
const smallOutcome = 4 << 10

func (w *Worker) report(now proto.Time, a *Attempt, outcome proto.Outcome) {
	outcome.ID, outcome.Ran = a.ID, cmp.Or(outcome.Ran, now-a.started)
	o := a.owner
	a.owner = nil
	if outcome.Kept = o.awaited != 0 || o.id.Durable() || outcome.Ran >= keepFrom; outcome.Kept {
		o.kept = append(o.kept, outcome)
	}
	if o.awaited != 0 {
		return
	}
	if o.report == nil && !a.batched {
		// Most reports have one outcome, which can share their allocation.
		both := &struct {
			proto.Report
			first [1]proto.Outcome
		}{}
		both.Outcomes, o.report, w.reporting = both.first[:0], &both.Report, append(w.reporting, o)
	}
	r := w.reportTo(o)
	if r.Outcomes == nil && a.batched {
		r.Outcomes = w.spareOutcomes.Get(w.batched)
	}
	r.Outcomes = append(r.Outcomes, outcome)
}

func (a *Attempt) timeoutFault() *job.Fault {
	return &job.Fault{Code: job.FaultTimeout, Message: fmt.Sprintf("it ran past its timeout of %v", a.Timeout)}
}

// timeOut kills the attempts that have run too long. A function may ignore that, so its outcome
// goes at once; a command is sure to stop, so its outcome waits for its output.
func (w *Worker) timeOut(now proto.Time, out *Outbox) {
	w.nextTimeout = proto.Never
	for _, a := range w.attempts {
		switch {
		case !a.running || a.killed || a.waits || a.Timeout <= 0:
		case now < a.started+a.Timeout:
			w.nextTimeout = min(w.nextTimeout, a.started+a.Timeout)
		default:
			a.timedOut = true
			a.kill(out)
			if a.Task.Command == nil {
				w.report(now, a, proto.Outcome{State: job.TimedOut, Fault: a.timeoutFault(), Lingers: true})
			}
		}
	}
}

func (a *Attempt) kill(out *Outbox) {
	if !a.killed {
		a.killed = true
		out.Kills = append(out.Kills, a)
	}
}

// writeOff ends an owner's attempts that match. Each keeps its slot until it has stopped.
func (w *Worker) writeOff(o *owner, match func(proto.AttemptID) bool, out *Outbox) {
	for _, a := range w.attempts {
		if a.owner == o && match(a.ID) {
			a.owner = nil
			a.kill(out)
		}
	}
	for _, id := range w.dropAhead(o, match) {
		w.reportStopped(o, id)
	}
}

func (w *Worker) dropAhead(o *owner, match func(proto.AttemptID) bool) (dropped []proto.AttemptID) {
	for i := range w.batches {
		if b := &w.batches[i]; b.owner == o {
			for _, t := range b.tasks {
				if match(t.ID) {
					dropped = append(dropped, t.ID)
				}
			}
			w.batched -= len(b.tasks)
			b.tasks = slices.DeleteFunc(b.tasks, func(t proto.Assignment) bool { return match(t.ID) })
			w.batched += len(b.tasks)
		}
	}
	w.batches = slices.DeleteFunc(w.batches, func(b batch) bool { return len(b.tasks) == 0 })
	return dropped
}
