package owner

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file is the part of the random clusters in which tasks give way, and wait for jobs of their own.

// yields counts what has happened, so that a test can tell that its seeds reach it.
type yields struct{ suspended, restarted, nested int }

func (w *world) suspend(e *execution) {
	must(e.job.job.Spec.Yield == job.YieldSuspend && e.suspended == proto.Never && !e.killed, "%v may not be suspended", e.attempt.ID)
	e.suspended = w.now
	w.yields.suspended++
}

func (w *world) goOn(n *node, e *execution) {
	must(e.suspended != proto.Never, "%v is not suspended", e.attempt.ID)
	since := e.suspended
	e.began, e.suspended = e.began+w.now-since, proto.Never
	if e.ends != 0 {
		w.finishAfter(max(0, e.ends-since), n, e, e.outcome)
	}
}

func (w *world) checkKill(e *execution) {
	if e.attempt.Ending(job.Failed) == job.TimedOut {
		must(e.suspended == proto.Never && w.now-e.began >= e.attempt.Timeout, "%v timed out after running for %v", e.attempt.ID, w.now-e.began)
	}
}

func (w *world) checkMishap(s *Scheduler, m Mishap) {
	if j := s.jobs.byID[m.Attempt.Job]; m.Restarted && j != nil && j.lease == nil {
		t := j.Tag.(*trackedJob).tasks[m.Attempt.Index]
		t.restarts++
		must(j.Spec.Yields() == job.YieldRestart || t.crowded, "%v may not be restarted", m.Attempt)
		must(t.restarts <= mostRestarts || j.Spec.Races() || t.crowded, "%v starves", m.Attempt)
		w.yields.restarted++
	}
}

// active is what is used by the tasks that run, apart from those that are ending or have come back from a wait.
func (n *node) active(resource string) (used int64) {
	for _, e := range n.slots {
		if e.suspended == proto.Never && !e.waited && e.attempt.OutcomeDue() {
			used += e.plan.size[resource]
		}
	}
	return used
}

// nest has a task submit a job that any worker could run, and wait for its end. So the cluster
// comes to rest only if waiting tasks never keep such jobs from every slot.
func (w *world) nest(n *node, e *execution, then func()) {
	slot, owner := e.attempt.Slot, pick(w, w.schedulers()...)
	setWaiting := func(waiting bool) {
		if n.slots[slot] == e {
			e.waiting, e.waited = waiting, true
			w.step(n, func(out *effects) { n.worker.SetWaiting(w.now, e.attempt, waiting, &out.worker) })
		}
	}
	if n.dead || n.slots[slot] != e {
		return
	}
	parent, inner := &e.job.job.Spec, &trackedJob{}
	takes := pick(w, time.Millisecond, 2*time.Second)
	spec := job.Spec{Tenant: parent.Tenant, Depth: parent.Depth + 1, Estimate: pick(w, 0, takes), Yield: pick(w, "", job.YieldNever, job.YieldSuspend), WaitForWorkers: true}
	tasks := make([]job.Task, 1+w.rng.IntN(2))
	if w.leases != nil && w.oneIn(2) {
		tasks, spec.Lease, spec.Yield = tasks[:1], &job.Lease{Gang: true}, pick(w, "", job.YieldNever)
	}
	for i := range tasks {
		tasks[i] = job.Task{Func: "f"}
		inner.tasks = append(inner.tasks, &plannedTask{task: tasks[i], takes: takes, size: map[string]int64{job.Slots: 1}, nests: spec.Depth < 3 && w.oneIn(3)})
	}
	if spec.Lease != nil {
		inner.lease = &trackedLease{size: len(tasks), need: inner.tasks[0]}
	}
	w.step(owner, func(out *effects) {
		inner.job, _ = owner.scheduler.Submit(w.now, Submission{Spec: spec, Tasks: tasks, Tag: inner}, &out.Outbox)
		w.jobs[jobKey{owner.id, inner.job.ID}] = inner
	})
	w.yields.nested++
	if n.waitedIn == nil {
		n.waitedIn = map[int]*trackedJob{}
	}
	n.waitedIn[slot] = e.job
	setWaiting(true)
	var poll func()
	poll = func() {
		// The other policies lend nothing, so under those it gives up.
		if !inner.ended && !owner.dead && !n.dead && w.settings.Policy.Pooled && !e.killed {
			w.after(max(time.Millisecond, (w.now-e.began)/2), poll)
			return
		}
		setWaiting(false)
		if n.slots[slot] == e {
			then()
		}
	}
	w.after(0, poll)
}
