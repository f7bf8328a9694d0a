package owner

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file judges where and when tasks run by what was submitted and what the workers were
// started with. It shares no code with the cores' own matching.

func labelOf(info *proto.WorkerInfo, label string) (string, bool) {
	if label == "worker" {
		return info.Name, true
	}
	value, has := info.Labels[label]
	return value, has
}

func (n *node) site(a job.Affinity) string {
	value, _ := labelOf(&n.info, a.Label)
	return value
}

func satisfies(info *proto.WorkerInfo, c job.Constraint) bool {
	value, has := labelOf(info, c.Label)
	number, err := strconv.ParseFloat(value, 64)
	listed, numeric := has && slices.Contains(c.Values, value), err == nil
	return [...]bool{
		job.In: listed, job.NotIn: !listed, job.Has: has, job.Lacks: !has,
		job.Below: numeric && number < c.Number, job.AtMost: numeric && number <= c.Number,
		job.Above: numeric && number > c.Number, job.AtLeast: numeric && number >= c.Number,
	}[c.Op]
}

func binding(a job.Affinity) bool { return a.Label != "" && !a.Soft }

func (p *plannedTask) slots() int { return int(p.size[job.Slots]) }

func (n *node) has(resource string) int64 {
	if resource == job.Slots {
		return int64(n.info.Slots)
	}
	return n.info.Resources.Of(resource)
}

func (n *node) uses(resource string) (used int64) {
	for _, e := range n.slots {
		used += e.plan.size[resource]
	}
	return used
}

// lends is the slots of a worker's hosts, if it may lend them.
func (w *world) lends(n *node) (slots int64) {
	for _, e := range n.slots {
		if n.info.Lends && w.settings.Policy.Lends && e.attempt.Host() {
			must(e.job.job.Spec.Yield != job.YieldNever || e.waiting, "%v lends its slot", e.attempt.ID)
			slots += int64(e.plan.slots())
		} else if n.info.Lends && e.attempt.Leased() { // a guest may have come while it gathered
			slots += int64(e.plan.slots())
		}
	}
	if held, _ := n.worker.Holding(); n.info.Lends && w.settings.Policy.Lends {
		slots += int64(held)
	}
	return min(slots, int64(n.info.Slots))
}

// couldRun reports whether a task may run on a worker that is idle.
func (n *node) couldRun(spec *job.Spec, p *plannedTask) bool {
	for resource, count := range p.size {
		if count > n.has(resource) {
			return false
		}
	}
	for _, a := range [...]job.Affinity{spec.Spread, spec.Together} {
		if _, has := labelOf(&n.info, a.Label); binding(a) && !has {
			return false
		}
	}
	return (p.task.Func == "" && n.info.Commands || slices.Contains(n.info.Funcs, p.task.Func)) &&
		!slices.ContainsFunc(p.require, func(c job.Constraint) bool { return !satisfies(&n.info, c) })
}

// counts reports whether an execution is one that its owner has not written off or cancelled.
func (w *world) counts(n *node, e *execution) bool {
	if w.local {
		return !e.killed && e.job.job.tasks.Stopped() == nil && e.plan.state != job.Cancelled
	}
	owner := w.node(e.attempt.Owner)
	return !owner.dead && !e.killed && owner.scheduler.Awaits(n.id, e.attempt.ID) != nil
}

func (w *world) executions(yield func(*node, *execution) bool) {
	for _, n := range w.workers() {
		for _, e := range n.slots {
			if w.counts(n, e) && !yield(n, e) {
				return
			}
		}
	}
}

func (w *world) checkStart(n *node, e *execution) {
	id, spec := e.attempt.ID, &e.job.job.Spec
	must(n.couldRun(spec, e.plan), "%v started on %s, which cannot run it", id, n.info.Name)
	must(e.attempt.Tenant() == tenantOf(spec), "%v runs for the tenant %q", id, e.attempt.Tenant())
	for resource := range e.plan.size {
		used, most := n.uses(resource), n.has(resource)
		switch resource {
		case job.Slots:
			used, most = n.active(resource), most+w.lends(n)
		case job.CPU:
			used, most = n.active(resource), most*(1+min(1, w.lends(n)))
		}
		must(used <= most, "%s of %s is overbooked", resource, n.info.Name)
	}
	for _, parent := range e.plan.parents {
		must(e.job.tasks[parent].state == job.Succeeded, "%v started before its parent %d had succeeded", id, parent)
	}
	if !w.counts(n, e) {
		return
	}
	w.checkBesideStopping(n, e)
	must(e.job.site == nil || *e.job.site == n.site(spec.Together), "%v is not together with the tasks that have ended", id)
	for at, other := range w.executions {
		if other != e && other.job == e.job {
			must(!binding(spec.Spread) || at.site(spec.Spread) != n.site(spec.Spread), "%v is not spread from %v", id, other.attempt.ID)
			must(!binding(spec.Together) || at.site(spec.Together) == n.site(spec.Together), "%v is not together with %v", id, other.attempt.ID)
		}
	}
	for resource := range e.plan.size {
		if w.local && !w.resumed && (e.job.lease == nil || spec.IsGang() && e.job.lease.size > 1) {
			left, holders := w.underCap(spec, resource, func(e *execution) bool { return e.waited })
			must(left >= 0 || holders == 1, "%v takes its tenant over its cap of %s", id, resource)
		}
	}
}

// checkBesideStopping also counts the attempts that were cancelled or timed out, and still run.
// Only where nothing fails can an owner know of them all.
func (w *world) checkBesideStopping(n *node, e *execution) {
	spec, running := &e.job.job.Spec, 0
	if !w.local || w.resumed {
		return
	}
	for _, at := range w.workers() {
		for _, other := range at.slots {
			if other == e || other.job != e.job {
				continue
			}
			running++
			must(!binding(spec.Spread) || at.site(spec.Spread) != n.site(spec.Spread), "%v is not spread from %v, which is stopping", e.attempt.ID, other.attempt.ID)
		}
	}
	must(spec.MaxRunning == 0 || running < spec.MaxRunning, "%v starts beside %d others, over its job's limit", e.attempt.ID, running)
}

func tenantOf(spec *job.Spec) string { return cmp.Or(spec.Tenant, job.DefaultTenant) }

// underCap is what a job's tenant may yet take of a resource, and how many of its tasks hold some.
func (w *world) underCap(spec *job.Spec, resource string, spared func(*execution) bool) (left float64, holders int) {
	limit := w.settings.Tenants[tenantOf(spec)].Cap
	if limit == 0 || spec.Opportunistic || !w.settings.Policy.Pooled {
		return 1e18, 0
	}
	for _, n := range w.workers() {
		left += limit * float64(n.has(resource))
	}
	for _, n := range w.workers() {
		for _, e := range n.slots {
			if count := e.plan.size[resource]; count > 0 && tenantOf(&e.job.job.Spec) == tenantOf(spec) && !e.job.job.Spec.Opportunistic &&
				(!spared(e) || resource == "gpu") {
				left, holders = left-float64(count), holders+1
			}
		}
	}
	return left + 1e-6, holders
}

func (w *world) checkSite(t *trackedJob, r job.Result) {
	if together := t.job.Spec.Together; t.lease == nil && binding(together) && r.Worker != "" && r.State != job.Cancelled {
		site := w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.info.Name == r.Worker })].site(together)
		must(t.site == nil || *t.site == site, "j%d/%d did not end together with the others", t.job.ID, r.Index)
		t.site = &site
	}
}

// checkParents demands that exactly the dependants of a failure are skipped, unless the job has stopped.
func (t *trackedJob) checkParents(r job.Result) {
	failed, succeeded := false, true
	for _, parent := range t.tasks[r.Index].parents {
		state := t.tasks[parent].state
		failed, succeeded = failed || state.Ended() && state != job.Succeeded, succeeded && state == job.Succeeded
	}
	if r.State == job.Skipped {
		must(failed, "j%d/%d was skipped, and no parent has failed", t.job.ID, r.Index)
	} else {
		must(succeeded || t.job.tasks.Stopped() != nil && r.State == t.job.tasks.Stopped().State, "j%d/%d is %v without its parents", t.job.ID, r.Index, r.State)
	}
}

// feasible reports whether the workers that are left could finish a job.
func (w *world) feasible(t *trackedJob) bool {
	if t.lease != nil {
		return t.job.lease.phase >= granted || w.couldGrant(t)
	}
	spec, workers := &t.job.Spec, w.workers()
	return slices.ContainsFunc(workers, func(first *node) bool {
		site := first.site(spec.Together)
		return (t.site == nil || *t.site == site) && !slices.ContainsFunc(t.tasks, func(p *plannedTask) bool {
			return !p.state.Ended() && !slices.ContainsFunc(workers, func(n *node) bool {
				return n.couldRun(spec, p) && (!binding(spec.Together) || n.site(spec.Together) == site)
			})
		})
	})
}

// cancelHopeless runs once the faults are over. Every job that it spares must end by itself.
func (w *world) cancelHopeless() {
	waiting := false
	for _, key := range slices.SortedFunc(maps.Keys(w.jobs), func(a, b jobKey) int { return cmp.Or(cmp.Compare(a.owner, b.owner), cmp.Compare(a.id, b.id)) }) {
		t, n := w.jobs[key], w.node(key.owner)
		if !t.ended && len(w.workers()) > 0 && !w.feasible(t) {
			w.step(n, func(out *effects) { n.scheduler.Cancel(w.now, t.job, &out.Outbox) })
		}
		waiting = waiting || !t.ended && !n.dead
	}
	if waiting {
		w.after(busyFor, w.cancelHopeless)
	}
}

type idleSlot struct {
	worker proto.NodeID
	group  proto.GroupID
}

// checkNoSlotIdles fails if room and a task that fits it will both have waited too long by then.
func (w *world) checkNoSlotIdles(until proto.Time) {
	idle := map[idleSlot]proto.Time{}
	s := w.nodes[0].scheduler
	for _, g := range s.jobs.groups {
		if g.seconds || g.ready == 0 || g.job.headroom() == 0 {
			continue
		}
		j := g.job
		if s.central.own.Plans(w.nodes[0].id, g.ID) && s.fleet.Unequal() {
			continue // its plan may pass up a slot
		}
		plan := j.Tag.(*trackedJob).tasks[slices.IndexFunc(j.tasks.Attempts(), func(a task.Attempt) bool { return a.Group() == g.number })]
		for _, n := range w.workers() {
			if !w.couldStart(n, g, plan) {
				continue
			}
			key := idleSlot{n.id, g.ID}
			since, known := w.idle[key]
			if !known {
				since = w.now
			}
			patience := longestIdle
			if j.affinity.wishes {
				patience += j.Spec.PreferWait
			}
			must(until-since <= patience, "%s idles from %v to %v while g%d of j%d waits in lane %d", nodeName(n.id), since, until, g.ID, j.ID, g.Lane())
			idle[key] = since
		}
	}
	w.idle = idle
}

// hasGPUsFor goes by each GPU, since what is left of two does not add up.
func (n *node) hasGPUsFor(amount int64) bool {
	taken := make([]int64, n.has(job.GPU)/job.Whole)
	for _, e := range n.slots {
		for _, unit := range e.attempt.GPUs() {
			taken[unit] += min(e.plan.size[job.GPU], job.Whole)
		}
	}
	fitting := slices.DeleteFunc(taken, func(used int64) bool { return used+min(amount, job.Whole) > job.Whole })
	return int64(len(fitting))*job.Whole >= amount
}

func (w *world) couldStart(n *node, g *group, plan *plannedTask) bool {
	j, spec := g.job, &g.job.Spec
	capKeptFor := w.nodes[0].scheduler.backlogs.CapKeptFor(j.held.tenant)
	_, _, tenantSlots, tenantHolds := j.held.tenant.Counts()
	room, withholds := n.worker.FreeRoom()
	if room.ForLane(g.Lane()) < plan.slots() || !n.couldRun(spec, plan) || slices.Contains(g.Pool().Need.Avoid, n.id) ||
		binding(spec.Together) && (!j.affinity.sited || j.affinity.site != n.site(spec.Together)) ||
		!n.hasGPUsFor(plan.size[job.GPU]) || withholds || capKeptFor != nil && capKeptFor != &g.Group {
		return false
	}
	if learned := g.need.Size.Of(job.Memory); g.need.Learned && (n.worker.ResourcesInUse().Of(job.Memory)+learned > n.has(job.Memory) || j.held.tenant.Cap() > 0) {
		return false
	}
	for resource, count := range plan.size {
		if left, _ := w.underCap(spec, resource, func(e *execution) bool { return e.waiting }); n.uses(resource)+count > n.has(resource) || left < float64(count) && tenantSlots+len(tenantHolds) > 0 {
			return false
		}
	}
	for _, at := range w.workers() {
		for _, e := range at.slots {
			if e.job.job == j && binding(spec.Spread) && at.site(spec.Spread) == n.site(spec.Spread) {
				return false
			}
		}
	}
	return true
}
