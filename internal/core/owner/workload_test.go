package owner

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file draws workers and jobs.

func (w *world) randomWorker(id proto.NodeID, runsAll bool) proto.WorkerInfo {
	info := proto.WorkerInfo{ID: id, Name: nodeName(id), Slots: 1 + w.rng.IntN(4), Funcs: []string{"f", "g"}, Commands: true, Labels: map[string]string{
		"zone": pick(w, "a", "b", "c"), "rack": pick(w, "r1", "r2"), "cores": pick(w, "2", "8", "8.0", "16", "-1", "many"), "ssd": "",
	}}
	gpus, cpus := pick[int64](w, 2, 4), pick[int64](w, 2000, 3500)
	if !runsAll {
		info.Funcs, info.Commands = info.Funcs[:pick(w, 1, 2, 2)], !w.oneIn(3)
		gpus, cpus = pick[int64](w, 0, 1, 2, 4), pick[int64](w, 0, 1000, 4000)
		delete(info.Labels, pick(w, "zone", "rack", "cores", "ssd", "ssd", ""))
	} else if !w.plain {
		info.Slots = pick(w, info.Slots, 4, 8)
	}
	if w.unequal {
		info.Speed, info.Cost = pick(w, 0, 0.5, 2, 4), pick[float64](w, 0, 1, 10)
	}
	info.Resources = info.Resources.With(job.GPU, gpus*job.Whole).With(job.CPU, cpus)
	if !w.plain {
		info.Resources = info.Resources.With(job.Memory, pick[int64](w, 0, 256, 512, 2048)*mib)
	}
	return info
}

func (w *world) randomTenants() map[string]proto.TenantSettings {
	if w.plain || w.oneIn(3) {
		return nil
	}
	tenants := map[string]proto.TenantSettings{}
	for _, name := range []string{job.DefaultTenant, "x", "y"} {
		tenants[name] = proto.TenantSettings{Weight: pick(w, 0, 0.5, 3), Cap: pick(w, 0, 0, 0, 0.1, 0.5, 1)}
	}
	return tenants
}

// randomConstraints is never nil, so that a task's lift its job's.
func (w *world) randomConstraints(count int) []job.Constraint {
	all := []job.Constraint{}
	for range count {
		all = append(all, parsed(job.ParseConstraint(pick(w,
			"zone=a", "zone=a|b", "zone!=a", "zone!=b|c", "rack=r1", "ssd", "ssd", "!ssd", "!spot", "cores>=8", "cores>2", "cores<16", "cores<=8",
			"worker=w1", "worker=w2|w3", "worker!=w2"))))
	}
	return all
}

func (w *world) randomSize() job.Resources {
	return job.Resources{}.With(job.Slots, pick[int64](w, 0, 0, 0, 1, 2, 3)).With(job.GPU, pick[int64](w, 0, 0, 0, 0, 300, 600, 1000, 2000)).With(job.CPU, pick[int64](w, 0, 0, 500, 2000))
}

func (w *world) randomPlacement(spec *job.Spec) {
	if w.plain {
		return
	}
	spec.Tenant = pick(w, "", "", job.DefaultTenant, "x", "y", "z")
	spec.Require, spec.Prefer = w.randomConstraints(pick(w, 0, 0, 0, 1, 2)), w.randomConstraints(pick(w, 0, 0, 0, 1, 2))
	spec.PreferWait = pick(w, 0, 20*time.Millisecond, time.Second)
	if w.oneIn(2) {
		spec.Resources = w.randomSize()
	}
	if w.oneIn(4) {
		spec.Spread = job.Affinity{Label: pick(w, job.WorkerLabel, "zone", "rack"), Soft: w.oneIn(3)}
	}
	if label := pick(w, job.WorkerLabel, "zone", "rack"); w.oneIn(4) && label != spec.Spread.Label {
		spec.Together = job.Affinity{Label: label, Soft: w.oneIn(3)}
	}
}

func (w *world) submit() {
	n := pick(w, w.schedulers()...)
	s := n.scheduler
	mean := pick(w, 5*time.Microsecond, 2*time.Millisecond, 100*time.Millisecond, 3*time.Second)
	spec := job.Spec{
		Name:           pick(w, "", "a", "b"),
		Estimate:       pick(w, 0, 0, mean, mean, time.Millisecond, time.Minute),
		Timeout:        pick(w, 0, 0, 0, mean),
		Deadline:       pick(w, 0, 0, 0, 0, 1+w.moment()),
		Retries:        pick(w, 0, 2),
		Priority:       pick(w, 0, 0, 0, 1, 2, -1),
		MaxRunning:     pick(w, 0, 0, 0, 1, 3),
		HaltAfter:      pick(w, 0, 0, 0, 0, 2),
		AtMostOnce:     w.oneIn(6),
		HaltNow:        w.oneIn(2),
		Yield:          pick(w, "", "", job.YieldNever, job.YieldSuspend, job.YieldRestart),
		WaitForWorkers: !w.oneIn(4),
	}
	spec.Opportunistic = spec.Yield != job.YieldNever && w.oneIn(6)
	spec.AtMostOnce = spec.AtMostOnce && spec.Yields() != job.YieldRestart
	spec.Speculate = !spec.AtMostOnce && w.oneIn(3)
	if !spec.AtMostOnce && !spec.Speculate {
		spec.Replicas = pick(w, 0, 0, 0, 2, 3)
	}
	w.randomPlacement(&spec)
	w.randomTiming(&spec)
	if w.unequal && w.oneIn(2) {
		spec.QoS = job.QoS{Time: pick[float64](w, 0, 1), Cost: pick[float64](w, 0, 1), Reliability: pick[float64](w, 0, 0, 1), Budget: pick(w, 0, 0, 0.01, 100)}.OrNil()
	}
	tracked := &trackedJob{}
	open := w.oneIn(4) && !w.durable
	tasks, plans := w.randomTasks(&spec, mean, 0, !w.plain && w.oneIn(3))
	w.step(n, func(out *effects) {
		if tracked.job, _ = s.Submit(w.now, Submission{Spec: spec, Tasks: tasks, Open: open, Gathers: true, Tag: tracked}, &out.Outbox); tracked.job != nil {
			tracked.tasks, w.jobs[jobKey{n.id, tracked.job.ID}] = plans, tracked
			w.note(nodeName(n.id), fmt.Sprintf("j%d: %d tasks of %v, %+v", tracked.job.ID, len(tasks), mean, spec))
			w.notePlans(plans)
		}
		for mean < proto.AheadWork && !w.oneIn(3) {
			w.submitCompanion(n, spec, mean, out)
		}
		s.SendGathered(w.now, &out.Outbox)
	})
	j := tracked.job
	if j == nil {
		return
	}
	later := func(d time.Duration, call func(*effects)) { w.after(d, func() { w.step(n, call) }) }
	if open {
		sealAt := w.moment()
		for range w.rng.IntN(4) {
			later(w.upTo(sealAt), func(out *effects) {
				if tasks, plans := w.randomTasks(&spec, mean, len(tracked.tasks), !w.plain && w.oneIn(3)); s.Add(w.now, j, tasks, &out.Outbox) == nil {
					tracked.tasks = append(tracked.tasks, plans...)
					w.notePlans(plans)
					must(!w.local || spec.WaitForWorkers || w.feasible(tracked), "j%d took tasks that no worker could run", j.ID)
				}
			})
		}
		later(sealAt, func(out *effects) { s.Seal(w.now, j, &out.Outbox) })
	}
	if w.oneIn(5) {
		at := w.moment()
		later(at, func(out *effects) { s.SetPaused(w.now, j, true, &out.Outbox) })
		later(at+w.moment(), func(out *effects) { s.SetPaused(w.now, j, false, &out.Outbox) })
	}
	for range pick(w, 0, 0, 0, 3) {
		index := w.rng.IntN(len(tasks))
		later(w.moment(), func(out *effects) {
			must(s.CancelTask(w.now, j, index, &out.Outbox) == nil, "j%d has no task %d", j.ID, index)
		})
	}
	if w.oneIn(6) {
		later(w.moment(), func(out *effects) { s.Cancel(w.now, j, &out.Outbox) })
	}
}

func (w *world) randomKind() job.Task {
	task := pick(w, job.Task{Func: "f"}, job.Task{Func: "f"}, job.Task{Func: "g"}, job.Task{Command: &job.Command{}})
	task.Overrides = &job.Overrides{}
	if w.oneIn(4) {
		task.Overrides.Require = w.randomConstraints(w.rng.IntN(2))
	}
	if !w.plain && w.oneIn(4) {
		task.Overrides.Resources = w.randomSize()
	}
	if !w.plain && w.oneIn(4) {
		task.Overrides.Prefer = w.randomConstraints(w.rng.IntN(3))
	}
	return task
}

func (w *world) randomTasks(spec *job.Spec, mean time.Duration, first int, graph bool) (tasks []job.Task, plans []*plannedTask) {
	kinds := []job.Task{w.randomKind(), w.randomKind(), w.randomKind(), w.randomKind()}[:pick(w, 1, 1, 2, 4)]
	flaky, stragglers, nests := w.oneIn(3), w.oneIn(4), !w.durable && w.oneIn(8)
	order := w.rng.Perm(1 + w.rng.IntN(pick(w, 2, 10, 40))) // parents may have any index
	for index := range order {
		task := pick(w, kinds...)
		task.ID, task.Overrides = strconv.Itoa(first+index), new(*task.Overrides)
		plan := &plannedTask{takes: w.upTo(2 * mean), task: task, require: spec.RequireOf(&task), size: map[string]int64{job.Slots: 1}}
		for _, a := range spec.ResourcesOf(&task) {
			plan.size[a.Name] = a.Count
		}
		if w.unequal && len(order)%2 == 0 {
			task.Overrides.Estimate = plan.takes/2 + w.upTo(plan.takes)
		}
		plan.nests = nests && w.oneIn(2)
		if flaky {
			plan.failures = pick(w, 0, 0, 0, 1, 5)
		}
		if stragglers && w.oneIn(8) {
			plan.takes = w.upTo(5 * time.Second)
		}
		for at, parents := slices.Index(order, index), w.rng.IntN(4); graph && at > 0 && parents > 0; parents-- {
			parent := pick(w, order[:at]...)
			plan.parents, task.Order = append(plan.parents, first+parent), job.After(append(task.After(), strconv.Itoa(first+parent))...)
		}
		tasks, plans = append(tasks, task), append(plans, plan)
	}
	return tasks, plans
}

func (w *world) notePlans(plans []*plannedTask) {
	for i := 0; w.log != nil && i < len(plans); i++ {
		p := plans[i]
		w.log("  %s: %q %v %v prefers %v, after %v", p.task.ID, p.task.Func, p.require, p.size, p.task.Overrides.Prefer, p.parents)
	}
}

// submitCompanion adds a job of one task to the event that has brought another.
func (w *world) submitCompanion(n *node, spec job.Spec, mean time.Duration, out *effects) {
	tasks, plans := w.randomTasks(&spec, mean, 0, false)
	if len(tasks) == 0 {
		return
	}
	tracked := &trackedJob{tasks: plans[:1]}
	if tracked.job, _ = n.scheduler.Submit(w.now, Submission{Spec: spec, Tasks: tasks[:1], Gathers: true, Tag: tracked}, &out.Outbox); tracked.job != nil {
		w.jobs[jobKey{n.id, tracked.job.ID}] = tracked
		w.note(nodeName(n.id), fmt.Sprintf("j%d: one task beside it", tracked.job.ID))
		w.notePlans(tracked.tasks)
	}
}
