package worker

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
)

const (
	// A worker keeps an owner's attempts for this long after its link has closed. An ordinary owner
	// has written them off by then; a journal waits for its next leader, and an owner that is handed over for its heir.
	ownerGrace     = proto.AdoptionTimeout + time.Second
	successorGrace = time.Hour
	// keepFrom is the run time from which an outcome is kept until its owner has it.
	keepFrom = time.Second
)

// owner is a scheduler as a worker knows it.
type owner struct {
	id          proto.NodeID
	overdue     bool                 // it has let a claim expire, and is sent no other until it answers
	flagVersion uint64               // of its last flag that was answered
	report      *proto.Report        // the one that it is sent next, or nil
	kept        []proto.Outcome      // to be sent again if the link closes
	superseded  map[proto.JobID]bool // its jobs that have moved to another
	graceEnds   proto.Time           // zero while it is linked
	handedOver  bool                 // it will come back in another daemon
}

func (o *owner) absent() bool { return o.graceEnds != 0 }

func (o *owner) setHandedOver(handedOver bool) { o.handedOver = handedOver }

func (o *owner) setOverdue(overdue bool) { o.overdue = overdue }

func (o *owner) noteFlag(version uint64) { o.flagVersion = version }

// supersede tells a linked owner that its job has moved. What it grants of the job meanwhile does not start.
func (o *owner) supersede(id proto.JobID, out *Outbox) {
	if o.superseded == nil {
		o.superseded = map[proto.JobID]bool{}
	}
	o.superseded[id] = true
	out.Send(o.id, &proto.Superseded{Job: id})
}

// settle forgets the kept outcomes of some attempts. It returns those that may still be running.
func (o *owner) settle(attempts []proto.AttemptID) (rest map[proto.AttemptID]bool) {
	// Most often they are the oldest that are kept, in order.
	n := 0
	for n < len(attempts) && n < len(o.kept) && o.kept[n].ID == attempts[n] {
		n++
	}
	o.kept = slices.Delete(o.kept, 0, n)
	if n == len(attempts) {
		return nil
	}
	rest = map[proto.AttemptID]bool{}
	for _, id := range attempts[n:] {
		rest[id] = true
	}
	o.kept = slices.DeleteFunc(o.kept, func(kept proto.Outcome) bool { return rest[kept.ID] })
	return rest
}

// keepOnce keeps an outcome that has been sent, unless it is kept already.
func (o *owner) keepOnce(outcome proto.Outcome) {
	if !slices.ContainsFunc(o.kept, func(kept proto.Outcome) bool { return kept.ID == outcome.ID }) {
		outcome.Kept = true
		o.kept = append(o.kept, outcome)
	}
}

// linkedOwner repeats the id, so that a search follows no pointers.
type linkedOwner struct {
	id    proto.NodeID
	owner *owner
}

// owners has the schedulers, and gathers all that an event has for each of them into one report.
type owners struct {
	linked    []linkedOwner
	absent    []*owner // without a link, but with attempts or kept outcomes
	reporting []*owner // those with a report to send
	moved     movedJobs
	buffers   reuse.Slices[proto.Outcome]

	occupancy *occupancy
}

func (os *owners) findLinked(id proto.NodeID) *owner {
	for _, l := range os.linked {
		if l.id == id {
			return l.owner
		}
	}
	return nil
}

func (os *owners) findAbsent(id proto.NodeID) *owner {
	if i := slices.IndexFunc(os.absent, func(o *owner) bool { return o.id == id }); i >= 0 {
		return os.absent[i]
	}
	return nil
}

// link adds an owner, or takes an absent one back. It sends it the outcomes that were kept for it, and says which of its jobs have moved.
func (os *owners) link(id proto.NodeID, out *Outbox) {
	o := os.findAbsent(id)
	if o == nil {
		o = new(owner)
	}
	os.forget(func(other *owner) bool { return other == o })
	*o = owner{id: id, kept: o.kept, handedOver: o.handedOver}
	os.linked = append(os.linked, linkedOwner{id, o})
	for rest := o.kept; len(rest) > 0; {
		n := 0
		for size := 0; n < len(rest) && size < proto.MessageBytes; n++ {
			size += rest[n].Msgsize()
		}
		out.Send(id, &proto.Report{Outcomes: slices.Clone(rest[:n]), Occupancy: os.occupancy.snapshot()})
		rest = rest[n:]
	}
	for _, ref := range os.moved.inOrder {
		if ref.Owner == id {
			o.supersede(ref.Job, out)
		}
	}
}

// unlink drops an owner and its unsent report. It is remembered as absent if outcomes are kept for it, or still due.
func (os *owners) unlink(now proto.Time, o *owner, outcomesDue bool) {
	os.linked = slices.DeleteFunc(os.linked, func(l linkedOwner) bool { return l.id == o.id })
	os.reporting = slices.DeleteFunc(os.reporting, func(other *owner) bool { return other == o })
	o.report, o.graceEnds = nil, now+ownerGrace
	if o.id.Durable() || o.handedOver {
		o.graceEnds = now + successorGrace
	}
	if outcomesDue || len(o.kept) > 0 {
		os.absent = append(os.absent, o)
	}
}

// forget drops the absent owners that match.
func (os *owners) forget(match func(*owner) bool) { os.absent = slices.DeleteFunc(os.absent, match) }

// nextExpiry is when the first grace ends.
func (os *owners) nextExpiry() proto.Time {
	next := proto.Never
	for _, o := range os.absent {
		next = min(next, o.graceEnds)
	}
	return next
}

// settled reports whether every owner has all that was kept for it.
func (os *owners) settled() bool {
	return len(os.absent) == 0 && !slices.ContainsFunc(os.linked, func(l linkedOwner) bool { return len(l.owner.kept) > 0 })
}

func (os *owners) announce(status proto.WorkerStatus, out *Outbox) {
	for _, l := range os.linked {
		out.Send(l.id, &status)
	}
}

// reportTo is a linked owner's next report.
func (os *owners) reportTo(o *owner) *proto.Report {
	if o.report == nil {
		o.report = &proto.Report{}
		os.reporting = append(os.reporting, o)
	}
	return o.report
}

func (os *owners) reportClaim(o *owner, c proto.Claim) {
	r := os.reportTo(o)
	r.Claims = append(r.Claims, c)
}

func (os *owners) handBack(o *owner, id proto.AttemptID) {
	r := os.reportTo(o)
	r.Returned = append(r.Returned, id)
}

// handBackLate returns tasks that were granted ahead, and have waited too long.
func (os *owners) handBackLate(o *owner, tasks []proto.Assignment) {
	for i := range tasks {
		os.handBack(o, tasks[i].ID)
	}
	os.reportTo(o).Late = true
}

func (os *owners) reportStopped(o *owner, id proto.AttemptID) {
	r := os.reportTo(o)
	r.Stopped = append(r.Stopped, id)
}

func (os *owners) reportOverdue(a *Attempt) {
	if a.OutcomeDue() && !a.owner.absent() {
		r := os.reportTo(a.owner)
		r.Overdue = append(r.Overdue, a.ID)
	}
}

func (os *owners) reportPause(a *Attempt) {
	if a.OutcomeDue() && !a.owner.absent() {
		r := os.reportTo(a.owner)
		r.Pauses = append(r.Pauses, proto.Pause{ID: a.ID, Why: a.pause()})
	}
}

// noteStopped tells of the end of an attempt for which no outcome is due: in the next report, and
// in the outcome that was kept when it timed out.
func (os *owners) noteStopped(a *Attempt) {
	o := os.findLinked(a.Owner)
	switch {
	case o == nil:
		o = os.findAbsent(a.Owner)
	case a.state == restarted:
		r := os.reportTo(o)
		r.Restarted = append(r.Restarted, a.ID)
	case a.state == declined || a.state == unbegun:
		r := os.reportTo(o)
		r.GivenBack = append(r.GivenBack, proto.GivenBack{ID: a.ID, Begun: a.state == declined})
	default:
		os.reportStopped(o, a.ID)
	}
	if o == nil || a.state != lingering {
		return
	}
	for i := range o.kept {
		if o.kept[i].ID == a.ID {
			o.kept[i].Lingers = false
		}
	}
}

// reportOutcome also keeps the outcome, if its loss with the link would be costly. The report of
// a tiny task gets memory for the outcomes of all the tiny tasks, since those are likely to join it.
func (os *owners) reportOutcome(a *Attempt, outcome *proto.Outcome, tinyTasks int) {
	o := a.owner
	outcome.Kept = o.absent() || o.id.Durable() || outcome.Ran >= keepFrom
	if a.tenancy != nil {
		a.tenancy.last = new(*outcome)
	}
	if outcome.Kept {
		o.kept = append(o.kept, *outcome)
	}
	if o.absent() {
		return
	}
	if o.report == nil && !a.tiny {
		// Most reports have one outcome, which can share their allocation.
		both := &struct {
			report proto.Report
			first  [1]proto.Outcome
		}{}
		both.report.Outcomes = both.first[:0]
		o.report, os.reporting = &both.report, append(os.reporting, o)
	}
	r := os.reportTo(o)
	if r.Outcomes == nil && a.tiny {
		r.Outcomes = os.buffers.Get(tinyTasks)
	}
	r.Outcomes = append(r.Outcomes, *outcome)
}

// sendReports adds to each report the room that is left.
func (os *owners) sendReports(room proto.Room, out *Outbox) {
	for _, o := range os.reporting {
		o.report.Room = room
		if os.occupancy.current.Version > 0 {
			o.report.Occupancy = os.occupancy.snapshot()
		}
		out.Send(o.id, o.report)
		o.report = nil
	}
	os.reporting = reuse.Emptied(os.reporting)
}

// recycle takes back the memory of a report that has been sent.
func (os *owners) recycle(r *proto.Report) { os.buffers.Put(r.Outcomes) }
