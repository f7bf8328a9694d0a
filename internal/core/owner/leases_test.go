package owner

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file is the part of the random clusters in which jobs have gangs and leases. That a cluster comes to rest
// shows that none has deadlocked, and what it keeps then that no slot has leaked.

// leaseEvents counts what has happened, so that a test can tell that its seeds reach it.
type leaseEvents struct{ gangs, startedOver, leased, recalled, lost int }

// trackedLease is what the holder of a lease could see of it.
type trackedLease struct {
	size    int
	need    *plannedTask
	workers map[int]*node // by slot
	last    map[int]int   // by slot: one more than the task that started last
}

func TestRandomLeases(t *testing.T) {
	var all leaseEvents
	forSeeds(t, *seeds, func(w *world) {
		w.leases = &all
		w.populate(w.oneIn(3))
		for range 1 + w.rng.IntN(6) {
			w.after(w.moment(), w.submitLease)
		}
		w.run()
	})
	if t.Logf("%+v", all); min(all.gangs, all.startedOver, all.leased, all.recalled, all.lost) == 0 && *oneSeed == 0 {
		t.Error("something that can happen to a lease never did")
	}
}

func (w *world) submitLease() {
	n, mean := pick(w, w.schedulers()...), pick(w, 5*time.Microsecond, 100*time.Millisecond, 3*time.Second)
	spec := job.Spec{
		Timeout: pick(w, 0, 0, 0, mean), Deadline: pick(w, 0, 0, 0, 0, 0, 1+w.moment()), Priority: pick(w, 0, 0, 0, 1, -1),
		Yield: pick(w, "", "", job.YieldNever), WaitForWorkers: !w.oneIn(4),
	}
	if w.oneIn(2) {
		w.randomPlacement(&spec)
		spec.Prefer, spec.Spread.Soft, spec.Together.Soft = nil, false, false
	}
	slots := 0
	for _, worker := range w.workers() {
		slots += worker.info.Slots
	}
	size, gang := max(1, pick(w, 1, 2, 3, slots*2/3, slots*2/3, slots)), w.durable || !w.oneIn(3)
	tracked := &trackedJob{lease: &trackedLease{size: size, need: w.leasedTask(&spec, mean, 0), workers: map[int]*node{}, last: map[int]int{}}}
	var tasks []job.Task
	if gang {
		spec.Lease, spec.Retries, spec.AtMostOnce = &job.Lease{Gang: true}, pick(w, 0, 2), w.oneIn(6)
		w.randomTiming(&spec)
		if spec.Deadline > 0 {
			spec.Deadline += spec.Times().Delay
		}
		for range size {
			plan := w.leasedTask(&spec, mean, 0)
			tasks, tracked.tasks = append(tasks, plan.task), append(tracked.tasks, plan)
		}
	} else {
		spec.Lease, spec.AtMostOnce = &job.Lease{Slots: size, Func: "f", Grace: pick(w, time.Millisecond, time.Second), TTL: pick(w, 0, 0, 1+w.moment())}, true
	}
	must(spec.Validate() == nil, "%v", spec.Validate())
	w.step(n, func(out *effects) {
		if tracked.job, _ = n.scheduler.Submit(w.now, Submission{Spec: spec, Tasks: tasks, Open: !gang, Tag: tracked}, &out.Outbox); tracked.job != nil {
			w.jobs[jobKey{n.id, tracked.job.ID}] = tracked
			w.note(nodeName(n.id), fmt.Sprintf("j%d: %+v of %d, %+v", tracked.job.ID, *spec.Lease, size, spec))
		}
	})
	if tracked.job == nil {
		return
	}
	if !gang {
		w.useLease(n, tracked, mean)
	}
	if w.oneIn(8) {
		w.after(w.moment(), func() { w.step(n, func(out *effects) { n.scheduler.Cancel(w.now, tracked.job, &out.Outbox) }) })
	}
}

func (w *world) leasedTask(spec *job.Spec, mean time.Duration, slot int) *plannedTask {
	plan := &plannedTask{
		task: job.Task{Func: "f", Overrides: &job.Overrides{Slot: slot}}, require: spec.Require, size: map[string]int64{job.Slots: 1},
		takes: w.upTo(2 * mean), nests: !w.durable && w.oneIn(20),
	}
	for _, a := range spec.Resources {
		plan.size[a.Name] = a.Count
	}
	if w.oneIn(10) {
		plan.failures = pick(w, 1, 5)
	}
	return plan
}

// useLease places and cancels tasks, gives slots back, and at last seals the lease.
func (w *world) useLease(n *node, t *trackedJob, mean time.Duration) {
	s, j, sealAt := n.scheduler, t.job, pick(w, w.moment(), 2*busyFor)
	later := func(d time.Duration, call func(*Outbox)) {
		w.after(d, func() { w.step(n, func(out *effects) { call(&out.Outbox) }) })
	}
	for range w.rng.IntN(8) {
		later(w.upTo(min(sealAt, w.moment())), func(out *Outbox) {
			var tasks []job.Task
			for range 1 + w.rng.IntN(4) {
				t.tasks = append(t.tasks, w.leasedTask(&j.Spec, mean, w.rng.IntN(min(t.lease.size, 3))))
				tasks = append(tasks, t.tasks[len(t.tasks)-1].task)
			}
			if s.Add(w.now, j, tasks, out) != nil {
				t.tasks = t.tasks[:len(t.tasks)-len(tasks)]
			}
		})
	}
	for range w.rng.IntN(3) {
		later(w.moment(), func(out *Outbox) { _ = s.RenewLease(w.now, j, []int{w.rng.IntN(t.lease.size)}[:w.rng.IntN(2)], out) })
		later(w.moment(), func(out *Outbox) { _ = s.CancelTask(w.now, j, w.rng.IntN(1+len(t.tasks)), out) })
	}
	later(sealAt, func(out *Outbox) {
		for _, slot := range j.LeaseState(w.now).Slots {
			if slot.State == job.SlotLost && strings.Contains(slot.Why, "not given back") {
				w.leases.recalled++
			} else if slot.State == job.SlotLost {
				w.leases.lost++
			}
		}
		s.Seal(w.now, j, out)
	})
}

// checkBookings counts the slots that leases hold idle along with those that tasks use.
func checkBookings(n *node) {
	slots, resources := n.worker.Holding()
	for _, e := range n.slots {
		if e.attempt.Leased() {
			slots += e.plan.slots()
		}
	}
	lent := len(n.waitedIn) > 0 // a nested lease may have outlasted the wait of the task whose slot it took
	must((lent || slots <= n.info.Slots) && n.uses(job.GPU)+resources.Of(job.GPU) <= n.has(job.GPU) || slots == 0, "a leased slot of %s is booked twice", n.info.Name)
}

func (w *world) checkLeasedStart(n *node, e *execution) {
	id, l, j := e.attempt.ID, e.job.lease, e.job.job
	must(e.attempt.Leased(), "%v runs outside its lease", id)
	if !j.Spec.IsGang() {
		slot := e.plan.task.Slot()
		must(cmp.Or(l.workers[slot], n) == n && l.last[slot] <= id.Index, "%v has moved, runs again or is out of order", id)
		l.workers[slot], l.last[slot] = n, id.Index+1
		for _, other := range n.slots {
			must(other == e || other.job != e.job || other.plan.task.Slot() != slot, "%v runs beside %v in one slot", id, other.attempt.ID)
		}
		w.leases.leased++
		return
	}
	must(len(e.attempt.GangHosts()) == l.size, "%v is told of %d hosts", id, len(e.attempt.GangHosts()))
	if w.leases.gangs++; id.Number > 1 {
		w.leases.startedOver++
	}
	for _, at := range w.workers() {
		for _, other := range at.slots {
			must(!w.local || w.resumed || other.job != e.job || other.attempt.ID.Number == id.Number, "%v runs beside %v of its gang's last attempt", id, other.attempt.ID)
		}
	}
}

// checkGangEnd demands one fate for all of a gang's tasks.
func (t *trackedJob) checkGangEnd() {
	for index := 0; t.job.Spec.IsGang() && !t.resumed && index < len(t.tasks); index++ {
		must((t.tasks[index].state == job.Succeeded) == (t.tasks[0].state == job.Succeeded), "only some tasks of the gang j%d have succeeded", t.job.ID)
	}
}

// lease stands in for recount.job.
func (c *recount) lease(j *Job) {
	l, need, byState := j.lease, j.Tag.(*trackedJob).lease.need, map[task.State]int{}
	for _, a := range j.tasks.Attempts() {
		if byState[a.State()]++; a.State() == task.Granted {
			c.mustAwait(a.Worker())
			if a.Terms().Pause == job.Awaiting {
				c.slots[j.held.tenant] -= need.slots()
			}
		}
	}
	held := 0
	for _, s := range l.slots {
		if l.phase == granted && !s.state.Gone() {
			held++
			must(c.s.fleet.Worker(s.worker) != nil || c.s.presence.absent[s.worker].worker != nil, "j%d has a slot on %s, which has gone", j.ID, s.name)
		}
	}
	if l.phase == booked || l.phase == gathering {
		held = l.size
	}
	c.users[j.held.tenant]++
	c.groups = append(c.groups, &j.groups.all[0].Group)
	c.slots[j.held.tenant] += held * need.slots()
	c.gpus[j.held.tenant] += int64(held) * need.size[job.GPU]
	n := j.Counts
	must(n.Running == byState[task.Granted] && n.Pending == byState[task.Blocked]+byState[task.Resting] && n.Ended() == byState[task.Ended], "j%d miscounts its tasks: %+v", j.ID, n)
	halfRecorded := j.Tag.(*trackedJob).resumed && n.Running+n.Succeeded == n.Total
	must(!j.Spec.IsGang() || halfRecorded || n.Running == n.Total || n.Pending == n.Total, "only some tasks of the gang j%d run: %+v", j.ID, n)
	must(j.held.stopping == len(c.stopping[j]), "j%d miscounts the attempts that are stopping", j.ID)
}

// couldGrant reports whether the workers that are left, and the tenant's cap, have room for a lease.
func (w *world) couldGrant(t *trackedJob) bool {
	spec, l := &t.job.Spec, t.lease
	places, spread, all := map[string]int64{}, map[[2]string]bool{}, map[string]int64{}
	for _, n := range w.workers() {
		fit := int64(l.size)
		for resource, count := range l.need.size {
			fit, all[resource] = min(fit, n.has(resource)/count), all[resource]+n.has(resource)
			if resource == job.GPU && count < job.Whole {
				fit = min(fit, n.has(resource)/job.Whole*(job.Whole/count))
			}
		}
		at := [2]string{n.site(spec.Together), n.site(spec.Spread)}
		if !n.couldRun(spec, l.need) || binding(spec.Spread) && spread[at] {
			continue
		}
		if spread[at] = true; binding(spec.Spread) {
			fit = 1
		}
		places[at[0]] += fit
	}
	limit := w.settings.Tenants[tenantOf(spec)].Cap
	for resource, count := range l.need.size {
		if limit > 0 && w.settings.Policy.Pooled && l.size > 1 && float64(count)*float64(l.size) > limit*float64(all[resource])+1e-6 {
			return false
		}
	}
	for _, count := range places {
		if count >= int64(l.size) {
			return true
		}
	}
	return false
}

// A stream of short tasks keeps every slot busy, under each policy, and two gangs of two thirds must still get their turns.
func TestGangsAreNotStarved(t *testing.T) {
	forSeeds(t, 16, func(w *world) {
		w.leases, w.plain, w.latency = &leaseEvents{}, true, 200*time.Microsecond
		w.settings = proto.Settings{Policy: pick(w, proto.Policies...), Reserve: proto.DefaultReserve}
		central, width := pick[proto.NodeID](w, 0, 1), pick[int64](w, 1, 2)
		schedulers := []*node{w.addScheduler(1, central), w.addScheduler(2, central)}
		for range 3 {
			w.joinAs(proto.WorkerInfo{Slots: 4, Funcs: []string{"f"}, Lends: w.oneIn(2)})
		}
		submit := func(n *node, spec job.Spec, tasks int) *trackedJob {
			tracked, sub := &trackedJob{}, Submission{Spec: spec}
			for range tasks {
				plan := w.leasedTask(&spec, 10*time.Millisecond, 0)
				plan.nests, plan.failures = false, 0
				tracked.tasks, sub.Tasks = append(tracked.tasks, plan), append(sub.Tasks, plan.task)
			}
			if sub.Tag = tracked; spec.Lease != nil {
				tracked.lease = &trackedLease{size: tasks, need: tracked.tasks[0]}
			}
			w.step(n, func(out *effects) {
				tracked.job, _ = n.scheduler.Submit(w.now, sub, &out.Outbox)
				w.jobs[jobKey{n.id, tracked.job.ID}] = tracked
			})
			return tracked
		}
		var gangs []*trackedJob
		for i := range 40 { // twice what the cluster can do
			w.after(time.Duration(1+i)*10*time.Millisecond, func() { submit(schedulers[i%2], job.Spec{Estimate: 10 * time.Millisecond}, 24) })
		}
		for _, n := range schedulers {
			w.after(100*time.Millisecond, func() {
				gangs = append(gangs, submit(n, job.Spec{Lease: &job.Lease{Gang: true}, Resources: job.Resources{}.With(job.Slots, width)}, 8/int(width)))
			})
		}
		w.after(400*time.Millisecond, func() { must(gangs[0].ended && gangs[1].ended, "a gang starves") })
		w.run()
	})
}
