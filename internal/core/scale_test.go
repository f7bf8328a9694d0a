package core

import (
	"cmp"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// BenchmarkAwkwardLoads runs loads that could make a cost explode, on workers of four slots: 100 by default.
// It reports the longest that one call kept the scheduler or a worker.
func BenchmarkAwkwardLoads(b *testing.B) {
	name := func(i int) string { return nodeName(firstWorker + NodeID(i%100)) }
	for _, load := range []struct {
		name        string
		workers     int
		jobs, tasks int
		spec        func(i int, spec *job.Spec)
		task        func(i int, o *job.Overrides)
	}{
		{name: "plain", jobs: 10_000, tasks: 1},
		{name: "needs", jobs: 1, tasks: job.MaxNeeds, task: func(i int, o *job.Overrides) {
			o.Require = []job.Constraint{{Label: "zone", Op: job.NotIn, Values: []string{strconv.Itoa(i)}}}
		}},
		{name: "task-sizes", workers: 5000, jobs: 1, tasks: job.MaxNeeds, task: func(i int, o *job.Overrides) { o.Resources = job.Resources{{Name: job.Memory, Count: int64(i + 1)}} }},
		{name: "preferences", jobs: 1, tasks: 1000, task: func(i int, o *job.Overrides) { o.Prefer = job.Equal(map[string]string{job.WorkerLabel: name(i)}) }},
		{name: "chain", jobs: 1, tasks: 1_000_000, task: func(i int, o *job.Overrides) { o.After = []string{strconv.Itoa(i - 1)}[:min(i, 1)] }},
		{name: "fan", jobs: 1, tasks: 1_000_000, task: func(i int, o *job.Overrides) { o.After = []string{"0"}[:min(i, 1)] }},
		{name: "spread", jobs: 10_000, tasks: 2, spec: func(_ int, s *job.Spec) { s.Spread.Label = "zone" }},
		{name: "together", jobs: 10_000, tasks: 2, spec: func(_ int, s *job.Spec) { s.Together.Label = "zone" }},
		{name: "sizes", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) { s.Resources = job.Resources{{Name: job.Memory, Count: int64(i + 1)}} }},
		{name: "tenants", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) { s.Tenant = strconv.Itoa(i) }},
		{name: "capped", jobs: 10_000, tasks: 1, spec: func(_ int, s *job.Spec) { s.Tenant = "capped" }},
	} {
		b.Run(load.name, func(b *testing.B) {
			for b.Loop() {
				c := newLockstep(cmp.Or(load.workers, 100))
				for i := range load.jobs {
					sub := Submission{Spec: job.Spec{Estimate: lockstepTask}, Tasks: make([]job.Task, load.tasks)}
					if load.spec != nil {
						load.spec(i, &sub.Spec)
					}
					for index := range sub.Tasks {
						if sub.Tasks[index] = (job.Task{ID: strconv.Itoa(index), Func: "f", Overrides: &job.Overrides{}}); load.task != nil {
							load.task(index, sub.Tasks[index].Overrides)
						}
					}
					c.call(0, func(out *Outbox) { _, _ = c.scheduler.Submit(c.now, sub, out) })
				}
				if c.run(); c.succeeded != load.jobs*load.tasks {
					b.Fatalf("%d tasks succeeded", c.succeeded)
				}
				b.ReportMetric(c.longest.Seconds()*1000, "ms/longest-call")
				b.ReportMetric(c.inScheduler.Seconds(), "s/scheduler")
				b.ReportMetric(float64(c.messages)/float64(c.succeeded), "messages/task")
				b.ReportMetric(c.finished.Seconds(), "s/simulated")
			}
		})
	}
}

const (
	lockstepDelay = 500 * time.Microsecond
	lockstepTask  = 20 * time.Millisecond
)

// lockstep is the cheapest shell: all messages take one time, and all tasks another.
type lockstep struct {
	now, finished        Time
	scheduler            *Scheduler
	workers              []*Worker
	mail, running        []event
	succeeded, messages  int
	longest, inScheduler time.Duration
	wakes                []Time // the scheduler's, and then the workers'
}

func newLockstep(workers int) *lockstep {
	settings := Settings{Policy: policies[0], Cutoff: time.Second, Tenants: map[string]TenantSettings{"capped": {Cap: 0.5}}}
	rng := rand.New(rand.NewPCG(1, 2))
	c := &lockstep{scheduler: NewScheduler(SchedulerConfig{ID: 1, Settings: settings, Rand: rng, RoundTrip: 2 * lockstepDelay}), wakes: make([]Time, workers+1)}
	for i := range workers {
		id := firstWorker + NodeID(i)
		info := &WorkerInfo{
			ID: id, Name: nodeName(id), Slots: 4, Funcs: []string{"f"},
			Labels: map[string]string{"zone": strconv.Itoa(i % 10)}, Resources: job.Resources{{Name: job.Memory, Count: 1 << 20}},
		}
		w := NewWorker(WorkerConfig{ID: id, Labels: info.Labels, Slots: info.Slots, Resources: info.Resources, Policy: settings.Policy, Board: &Board{}, Rand: rng})
		c.workers = append(c.workers, w)
		w.SchedulerUp(1, &Outbox{})
		c.scheduler.WorkerUp(0, info, w.Status(), nil, &Outbox{})
	}
	return c
}

func (c *lockstep) call(node int, do func(*Outbox)) {
	var out Outbox
	began := time.Now()
	do(&out)
	took := time.Since(began)
	if c.longest = max(c.longest, took); node == 0 {
		c.inScheduler, c.wakes[0] = c.inScheduler+took, c.scheduler.NextWake()
	} else {
		c.wakes[node] = c.workers[node-1].NextWake()
	}
	c.messages += len(out.Sends)
	for _, e := range out.Sends {
		c.mail = append(c.mail, event{c.now + lockstepDelay, func() {
			if to := int(e.To - firstWorker); node == 0 {
				c.call(to+1, func(out *Outbox) { c.workers[to].Receive(c.now, 1, e.Message, out) })
			} else {
				c.call(0, func(out *Outbox) { c.scheduler.Receive(c.now, c.workers[node-1].id, e.Message, out) })
			}
		}})
	}
	for _, a := range out.Starts {
		c.running = append(c.running, event{c.now + lockstepTask, func() {
			c.call(node, func(out *Outbox) { c.workers[node-1].Finished(c.now, a, Outcome{State: job.Succeeded}, out) })
		}})
	}
	for _, j := range out.Ended {
		c.succeeded, c.finished = c.succeeded+j.Counts.Succeeded, c.now
	}
}

func (c *lockstep) run() {
	for {
		at, node := Never, 0
		for i, wake := range c.wakes {
			if wake < at {
				at, node = wake, i
			}
		}
		var from *[]event
		for _, events := range []*[]event{&c.running, &c.mail} {
			if len(*events) > 0 && (*events)[0].at <= at {
				at, from = (*events)[0].at, events
			}
		}
		switch c.now = max(c.now, at); {
		case at == Never:
			return
		case from != nil:
			do := (*from)[0].do
			*from = (*from)[1:]
			do()
		case node == 0:
			c.call(0, func(out *Outbox) { c.scheduler.Tick(c.now, out) })
		default:
			c.call(node, func(out *Outbox) { c.workers[node-1].Tick(c.now, out) })
		}
	}
}
