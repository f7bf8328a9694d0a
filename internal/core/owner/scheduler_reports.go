package owner

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// onReport takes outcomes and hand-backs before claims, since they may free tasks for those.
func (s *Scheduler) onReport(now proto.Time, v *workerView, r *proto.Report, out *Outbox) {
	if r.Occupancy != nil {
		s.fleet.observe(v, *r.Occupancy)
	}
	var j *Job
	var settled []proto.AttemptID
	for i := range r.Outcomes {
		o := &r.Outcomes[i]
		if j == nil || j.ID != o.ID.Job {
			j = s.jobs[o.ID.Job]
		}
		if t := j.live(v, o.ID); t != nil {
			s.onOutcome(now, j, t, o, out)
		} else if !o.Lingers {
			s.onStopped(v, o.ID)
		}
		if o.Kept {
			settled = append(settled, o.ID)
		}
	}
	reoffer := true
	for _, id := range r.Returned {
		j = s.jobs[id.Job]
		if t := j.live(v, id); t != nil {
			t.bounces = min(t.bounces+1, maxBounces)
			reoffer = reoffer && t.bounces < maxBounces
			s.onHandBack(now, j, t, id.Index, r.Late, out)
		} else {
			s.onStopped(v, id)
		}
	}
	for _, id := range r.Stopped {
		if j = s.jobs[id.Job]; j.live(v, id) != nil { // it was adopted while it was being stopped
			s.writeOffAttempt(now, j, id.Index, j.live(v, id), false, out)
		}
		s.onStopped(v, id)
	}
	for _, j := range s.dirty {
		s.refresh(now, j, out)
		s.requeue(j)
	}

	for _, c := range r.Claims {
		s.onClaim(now, v, c, settled, out)
		settled = nil
	}
	if settled != nil {
		out.Send(v.id, &proto.Settled{Attempts: settled})
	}
	// An offer fails if it crosses a claim, which then gets none and so invites the next offer.
	// That could go on for ever, so a task that keeps coming back is left for a claim.
	if s.policy.Pooled && reoffer {
		s.offer(now, v, r.Room, out)
		if len(r.Returned) > 0 {
			s.offerToHungry(now, out)
		}
	}
}

func (s *Scheduler) onOutcome(now proto.Time, j *Job, t *taskState, o *proto.Outcome, out *Outbox) {
	if s.touch(j); o.Lingers {
		j.awaitStop(o.ID.Index, t)
	}
	permanent := o.Fault != nil && o.Fault.Code == job.FaultPermanent
	if j.speculation != nil {
		if o.State == job.Succeeded {
			j.speculation.finished(o.Ran)
		} else if !permanent && j.dropOneOfTwo(o.ID.Index, t, false) {
			return
		}
		t = j.keepOnly(o.ID.Index, t, out)
	}
	v, g := t.worker, j.groups[t.group]
	j.release(t)
	if len(j.suspects) > 0 {
		s.acquit(j, o.ID.Index)
	}
	if g.bounced = false; j.budgeted() {
		j.spent += v.info.Cost * float64(g.backlog.kind.Width()) * o.Ran.Seconds()
	}
	if t.lane == proto.LongLane && s.policy.Pooled {
		s.measure(now, j, v, o)
	}
	// A task that fails at once says nothing of how long the others take.
	if o.State != job.Failed {
		g.pool.measure(o.Ran)
		if s.policy.Pooled {
			j.learn(o.ID.Index, v, o.Ran)
		}
	}

	state, retried := o.State, false
	if state != job.Succeeded {
		if state != job.TimedOut {
			state = job.Failed
		}
		t.failures++
		retried = !permanent && j.stopped == nil && int(t.failures) <= j.Spec.RetriesOf(&j.tasks[o.ID.Index])
	}
	s.judge(now, j, v, o, retried, out)
	if retried {
		out.Mishaps = append(out.Mishaps, Mishap{Attempt: o.ID, Worker: v.info.Name, Fault: o.Fault})
		j.putBack(now, o.ID.Index, out)
		return
	}
	j.finish(now, o.ID.Index, job.Result{
		State: state, Worker: v.info.Name, Boot: uint64(v.id), Ran: o.Ran, Output: o.Output, Process: o.Process, Fault: o.Fault,
	}, out)
	s.haltIfDue(now, j, out)
}

func (s *Scheduler) haltIfDue(now proto.Time, j *Job, out *Outbox) {
	if j.Spec.HaltAfter > 0 && j.stopped == nil && j.Counts.Failures() >= j.Spec.HaltAfter {
		s.stop(now, j, halted, j.Spec.HaltNow, out)
	}
}

// onHandBack undoes an attempt that never started, so its number is used again.
func (s *Scheduler) onHandBack(now proto.Time, j *Job, t *taskState, index int, late bool, out *Outbox) {
	g := j.groups[t.group]
	if late {
		// The task ahead of it may still run, and has not been measured.
		g.pool.mean = min(proto.AheadTimeout, g.pool.mean+aheadOverhead)
	} else if s.policy.Pooled && t.lane != proto.LongLane {
		s.onBounce(now, t, g)
	}
	neverRan := t == &j.progress[index] && t.attempt == 1
	if t.attempt--; !j.dropOneOfTwo(index, t, true) {
		j.release(j.keepOnly(index, t, out))
		j.putBack(now, index, out)
	}
	if neverRan {
		j.forgetTwin(now, index)
	}
	s.touch(j)
}

// measure caps its samples, so that one stall does not end the granting ahead for long.
func (p *pace) measure(ran time.Duration) {
	ran = min(ran, proto.AheadTimeout)
	if p.mean == proto.Never {
		p.mean = ran
	}
	p.mean = proto.Smooth(p.mean, ran)
}
