package owner

import (
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// Workers die only by the killers here, and each is replaced. So no other task may end lost.
func TestOnlyTasksThatKillWorkersEndLost(t *testing.T) {
	forSeeds(t, *seeds/4, func(w *world) {
		w.settings = proto.Settings{Policy: proto.Policies[pick(w, 0, 0, 0, 1, 2, 3)], Reserve: proto.DefaultReserve}
		w.latency, w.gossip = 100*time.Microsecond, 100*time.Millisecond
		for i := range 1 + w.rng.IntN(3) {
			w.addScheduler(proto.NodeID(i+1), 1)
		}
		slots := pick(w, 1, 2, 4, 8)
		for range 1 + w.rng.IntN(3) {
			w.joinAs(proto.WorkerInfo{Slots: slots, Funcs: []string{"f"}})
		}
		mean, killers := pick(w, 5*time.Microsecond, 500*time.Millisecond, time.Minute), 0
		for range 1 + w.rng.IntN(12) {
			plans := make([]*plannedTask, pick(w, 1, 1, 4, 20))
			for i := range plans {
				plans[i] = &plannedTask{task: job.Task{Func: "f"}, size: map[string]int64{job.Slots: 1}, takes: w.upTo(2 * mean)}
				if killers == 0 || killers < 6 && w.oneIn(8) {
					plans[i].kills, plans[i].takes = true, min(plans[i].takes, 3*time.Second)
					killers++
				}
			}
			w.after(time.Second+w.upTo(4*mean), func() { w.submitPlans(job.Spec{Estimate: pick(w, 0, mean), WaitForWorkers: true}, plans) })
		}
		w.run()

		for _, tracked := range w.jobs {
			for index, plan := range tracked.tasks {
				must(plan.kills == (plan.state == job.Lost), "j%d/%d ends %v", tracked.job.ID, index, plan.state)
				most := task.SecludeAfter + task.BlameBudget
				if slots == 1 && mean > time.Millisecond {
					most--
				}
				must(plan.victims <= most, "j%d/%d has killed %d workers", tracked.job.ID, index, plan.victims)
			}
		}
	})
}

func TestTaskThatKillsLateEndsLostToo(t *testing.T) {
	forSeeds(t, 4, func(w *world) {
		w.settings, w.latency = proto.Settings{Policy: proto.Policies[0]}, time.Millisecond
		w.addScheduler(1, 1)
		w.joinAs(proto.WorkerInfo{Slots: 4, Funcs: []string{"f"}})
		plans := make([]*plannedTask, 4)
		for i := range plans {
			plans[i] = &plannedTask{task: job.Task{Func: "f"}, size: map[string]int64{job.Slots: 1}, takes: 3 * time.Minute}
		}
		plans[0].kills, plans[0].takes = true, 2*time.Minute
		w.after(time.Second, func() { w.submitPlans(job.Spec{}, plans) })
		w.run()
		for index, plan := range plans {
			must(plan.kills == (plan.state == job.Lost), "task %d ends %v", index, plan.state)
		}
	})
}

func TestWorkersThatLeavePolitelyAreNoDeaths(t *testing.T) {
	c := newLoneCentral()
	c.join(firstWorker, 0, "f")
	_, err := c.Submit(c.now, Submission{Tasks: []job.Task{{Func: "f"}}}, &c.out)
	must(err == nil, "%v", err)
	left := 0
	for id := firstWorker; len(c.out.Results) == 0 && left < 2*task.MaxLosses; id++ {
		c.Receive(c.now, id, &proto.Report{Claims: []proto.Claim{{Room: proto.Room{Slots: 1, General: 1, Pilots: 1, Stated: 1}}}}, &c.out)
		c.Receive(c.now, id, &proto.WorkerStatus{Draining: true}, &c.out)
		c.WorkerDown(c.now, id, &c.out)
		c.join(id+1, 0, "f")
		left++
	}
	if left != task.MaxLosses || c.out.Results[0].Result.State != job.Lost {
		t.Errorf("after %d workers had left, the results were %+v", left, c.out.Results)
	}
}

func (w *world) submitPlans(spec job.Spec, plans []*plannedTask) {
	n, tracked := pick(w, w.schedulers()...), &trackedJob{tasks: plans}
	w.step(n, func(out *effects) {
		tracked.job, _ = n.scheduler.Submit(w.now, Submission{Spec: spec, Tasks: slices.Repeat([]job.Task{plans[0].task}, len(plans)), Tag: tracked}, &out.Outbox)
		w.jobs[jobKey{n.id, tracked.job.ID}] = tracked
	})
}

// killAfter ends the worker of an attempt that is still running by then, and starts its like.
func (w *world) killAfter(d time.Duration, n *node, e *execution) {
	w.after(d, func() {
		if !n.dead && !e.killed {
			e.plan.victims++
			w.kill(n)
			w.after(w.upTo(time.Second), func() { w.joinAs(n.info) })
		}
	})
}
