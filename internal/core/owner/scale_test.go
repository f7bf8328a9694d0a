package owner

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// awkwardLoad could make a cost explode. It runs on workers of four slots: 100 by default.
type awkwardLoad struct {
	name        string
	workers     int
	jobs, tasks int
	spec        func(i int, spec *job.Spec)
	task        func(i int, o *job.Overrides)
	parent      func(i int) int // of each task but the first
}

func awkwardLoads() []awkwardLoad {
	name := func(i int) string { return nodeName(firstWorker + proto.NodeID(i%100)) }
	sized := func(i int, o *job.Overrides) { o.Resources = job.Resources{{Name: job.Memory, Count: int64(i + 1)}} }
	previous := func(i int) int { return i - 1 }
	delayed := func(i int, s *job.Spec) { s.Timing = &job.Timing{Delay: time.Hour + time.Duration(i)*time.Millisecond} }
	retried := func(_ int, s *job.Spec) { s.Retries, s.Timing = 1, &job.Timing{RetryDelay: new(time.Hour)} }
	return []awkwardLoad{
		{name: "plain", jobs: 10_000, tasks: 1},
		{name: "needs", jobs: 1, tasks: job.MaxNeeds, task: func(i int, o *job.Overrides) {
			o.Require = []job.Constraint{{Label: "zone", Op: job.NotIn, Values: []string{strconv.Itoa(i)}}}
		}},
		{name: "task-sizes", workers: 5000, jobs: 1, tasks: job.MaxNeeds, task: sized},
		{name: "preferences", jobs: 1, tasks: 1000, task: func(i int, o *job.Overrides) { o.Prefer = job.Equal(map[string]string{job.WorkerLabel: name(i)}) }},
		{name: "limited-sizes", jobs: 1, tasks: job.MaxNeeds, spec: func(_ int, s *job.Spec) { s.MaxRunning = 2 }, task: sized},
		{name: "spread-sizes", jobs: 1, tasks: job.MaxNeeds, spec: func(_ int, s *job.Spec) { s.Spread.Label = "zone" }, task: sized},
		{name: "late-sizes", jobs: 1, tasks: job.MaxNeeds, spec: func(_ int, s *job.Spec) { s.Deadline, s.Speculate = time.Hour, true }, task: sized},
		{name: "chained-preferences", jobs: 1, tasks: job.MaxNeeds, parent: previous, task: func(i int, o *job.Overrides) {
			o.Prefer = []job.Constraint{{Label: job.WorkerLabel, Values: []string{name(i), strconv.Itoa(i)}}}
		}},
		{name: "labels", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) {
			s.Require = []job.Constraint{{Label: job.WorkerLabel, Values: []string{name(i), strconv.Itoa(i)}}}
		}},
		{name: "scarce-memory", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) { s.Resources = job.Resources{{Name: job.Memory, Count: int64(100 * (i + 1))}} }},
		{name: "capped-sizes", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) {
			s.Tenant, s.Resources = "capped", job.Resources{{Name: job.Memory, Count: int64(i + 1)}}
		}},
		{name: "long-sizes", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) {
			s.Estimate, s.Resources = time.Hour, job.Resources{{Name: job.Memory, Count: int64(i + 1)}}
		}},
		{name: "long-tenants", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) { s.Estimate, s.Tenant = time.Hour, strconv.Itoa(i) }},
		{name: "delayed", jobs: 10_000, tasks: 1, spec: delayed},
		{name: "many-delayed", jobs: 100_000, tasks: 1, spec: delayed},
		{name: "delayed-tasks", jobs: 1, tasks: 100_000, spec: delayed},
		{name: "paused-tasks", jobs: 1, tasks: 10_000, spec: retried},
		{name: "many-paused-tasks", jobs: 1, tasks: 100_000, spec: retried},
		{name: "chain", jobs: 1, tasks: 1_000_000, parent: previous},
		{name: "short-chain", jobs: 1, tasks: 100_000, parent: previous},
		{name: "fan", jobs: 1, tasks: 1_000_000, parent: func(int) int { return 0 }},
		{name: "spread", jobs: 10_000, tasks: 2, spec: func(_ int, s *job.Spec) { s.Spread.Label = "zone" }},
		{name: "replicas", jobs: 10_000, tasks: 2, spec: func(_ int, s *job.Spec) { s.Replicas = 3 }},
		{name: "together", jobs: 10_000, tasks: 2, spec: func(_ int, s *job.Spec) { s.Together.Label = "zone" }},
		{name: "sizes", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) { s.Resources = job.Resources{{Name: job.Memory, Count: int64(i + 1)}} }},
		{name: "tenants", jobs: 10_000, tasks: 1, spec: func(i int, s *job.Spec) { s.Tenant = strconv.Itoa(i) }},
		{name: "capped", jobs: 10_000, tasks: 1, spec: func(_ int, s *job.Spec) { s.Tenant = "capped" }},
	}
}

func (load awkwardLoad) run(tb testing.TB) *lockstep {
	c := newLockstep(cmp.Or(load.workers, 100))
	for i := range load.jobs {
		sub := Submission{Spec: job.Spec{Estimate: lockstepTask}, Tasks: make([]job.Task, load.tasks)}
		if load.spec != nil {
			load.spec(i, &sub.Spec)
		}
		c.failures = sub.Spec.Retries
		for index := range sub.Tasks {
			task := &sub.Tasks[index]
			task.ID, task.Func = strconv.Itoa(index), "f"
			if load.task != nil {
				task.Overrides = &job.Overrides{}
				load.task(index, task.Overrides)
			}
			if load.parent != nil && index > 0 {
				task.Order = job.After(strconv.Itoa(load.parent(index)))
			}
		}
		c.submit(sub)
	}
	if c.run(); c.succeeded != load.jobs*load.tasks {
		tb.Fatalf("%d tasks succeeded", c.succeeded)
	}
	return c
}

// BenchmarkAwkwardLoads also reports the longest that one call kept the scheduler or a worker.
func BenchmarkAwkwardLoads(b *testing.B) {
	for _, load := range awkwardLoads() {
		b.Run(load.name, func(b *testing.B) {
			for b.Loop() {
				c := load.run(b)
				b.ReportMetric(c.longest.Seconds()*1000, "ms/longest-call")
				b.ReportMetric(c.inScheduler.Seconds(), "s/scheduler")
				b.ReportMetric(c.inWorkers.Seconds(), "s/workers")
				b.ReportMetric(float64(c.messages)/float64(c.succeeded), "messages/task")
				b.ReportMetric(c.finished.Seconds(), "s/simulated")
			}
		})
	}
}

// What an event looks through, and what a task costs in messages, must not grow with the kinds of work.
func TestVarietyLeavesQueuesShort(t *testing.T) {
	for _, load := range awkwardLoads() {
		load.jobs, load.tasks = min(load.jobs, 1000), min(load.tasks, 1000)
		if load.workers = 2; strings.Contains(load.name, "preferences") || load.name == "labels" {
			load.workers = 100 // they name so many
		}
		c := load.run(t)
		most := usualVariety.Backlogs + maxWithheld
		if perTask := c.messages / c.succeeded; c.longestQueue > most || c.mostQueues > usualVariety.Queues || perTask > usualVariety.Queues {
			t.Errorf("%s: a worker had %d reservations and the scheduler %d queues, with %d messages a task", load.name, c.longestQueue, c.mostQueues, perTask)
		}
	}
}

// The tenants beyond the first few share one backlog, in which each must still get its turn.
func TestTenantsOfTheCrowdTakeTurns(t *testing.T) {
	const tenants, tasks, greedyJobs = 200, 10, 300
	c := newLockstep(2)
	submit := func(tenant string) {
		c.submit(Submission{Spec: job.Spec{Tenant: tenant, Estimate: lockstepTask}, Tasks: slices.Repeat([]job.Task{{Func: "f"}}, tasks)})
	}
	for i := range tenants {
		if submit(strconv.Itoa(i)); i == tenants/2 {
			for range greedyJobs {
				submit("greedy")
			}
		}
	}
	c.run()
	last := len(c.started) - 1
	for c.started[last] == "greedy" {
		last--
	}
	if got := last + 1 - tenants*tasks; got > 3*tasks || !slices.Contains(c.started[:last], "greedy") {
		t.Errorf("a tenant with %d jobs started %d tasks while the others started %d each", greedyJobs, got, tasks)
	}
}

func TestHugeNeedsAreRefusedQuickly(t *testing.T) {
	spec := job.Spec{WaitForWorkers: true, Require: []job.Constraint{{Label: "zone", Values: slices.Repeat([]string{strings.Repeat("z", 1000)}, 1000)}}}
	tasks := make([]job.Task, 10_000)
	for sizes, fits := range map[int]bool{2: true, 1000: false} {
		for i := range tasks {
			tasks[i] = job.Task{Func: "f", Overrides: &job.Overrides{Resources: job.Resources{{Name: job.Memory, Count: int64(1 + i%sizes)}}}}
		}
		if _, err := newLoneCentral().Submit(0, Submission{Spec: spec, Tasks: tasks}, &Outbox{}); fits != (err == nil) {
			t.Errorf("with %d sizes: %v", sizes, err)
		}
	}
}

const (
	lockstepDelay = 500 * time.Microsecond
	lockstepTask  = 20 * time.Millisecond
)

// lockstep is the cheapest shell: all messages take one time, and all tasks another.
type lockstep struct {
	now, finished                   proto.Time
	scheduler                       *Scheduler
	workers                         []*worker.Worker
	mail, running                   []event
	failures                        int // of each task's first attempts
	succeeded, messages             int
	longest, inScheduler, inWorkers time.Duration
	longestQueue, mostQueues        int
	started                         []string     // the tenants
	wakes                           []proto.Time // the scheduler's, and then the workers'
}

func newLockstep(workers int) *lockstep {
	settings := proto.Settings{Policy: proto.Policies[0], Cutoff: time.Second, Tenants: map[string]proto.TenantSettings{"capped": {Cap: 0.5}}}
	rng := rand.New(rand.NewPCG(1, 2))
	c := &lockstep{scheduler: NewScheduler(SchedulerConfig{ID: 1, Settings: settings, Rand: rng, RoundTrip: 2 * lockstepDelay}), wakes: make([]proto.Time, workers+1)}
	for i := range workers {
		id := firstWorker + proto.NodeID(i)
		info := &proto.WorkerInfo{
			ID: id, Name: nodeName(id), Slots: 4, Funcs: []string{"f"},
			Labels: map[string]string{"zone": strconv.Itoa(i % 10)}, Resources: job.Resources{{Name: job.Memory, Count: 1 << 20}},
		}
		w := worker.New(worker.Config{ID: id, Labels: info.Labels, Slots: info.Slots, Resources: info.Resources, Policy: settings.Policy, Board: &worker.Board{}, Rand: rng})
		c.workers = append(c.workers, w)
		w.SchedulerUp(1, &worker.Outbox{})
		c.scheduler.WorkerUp(0, info, w.Status(), nil, &Outbox{})
		c.call(i+1, func(out *effects) { w.SetCentral(0, 1, &out.worker) })
	}
	c.call(0, func(out *effects) { c.scheduler.SetCentral(0, 1, &out.Outbox) })
	return c
}

func (c *lockstep) submit(sub Submission) {
	c.call(0, func(out *effects) { _, _ = c.scheduler.Submit(c.now, sub, &out.Outbox) })
}

func (c *lockstep) call(node int, do func(*effects)) {
	var out effects
	began := time.Now()
	do(&out)
	took := time.Since(began)
	if c.longest = max(c.longest, took); node == 0 {
		c.inScheduler, c.wakes[0] = c.inScheduler+took, c.scheduler.NextWake()
		c.mostQueues = max(c.mostQueues, c.scheduler.backlogs.WaitingQueues())
	} else {
		c.inWorkers, c.wakes[node] = c.inWorkers+took, c.workers[node-1].NextWake()
		c.longestQueue = max(c.longestQueue, c.workers[node-1].Reservations())
	}
	c.messages += len(out.sends())
	for _, e := range out.sends() {
		c.mail = append(c.mail, event{c.now + lockstepDelay, func() {
			if to := int(e.To - firstWorker); node == 0 {
				c.call(to+1, func(out *effects) { c.workers[to].Receive(c.now, 1, e.Message, &out.worker) })
			} else {
				c.call(0, func(out *effects) {
					c.scheduler.Receive(c.now, firstWorker+proto.NodeID(node-1), e.Message, &out.Outbox)
				})
			}
		}})
	}
	for _, a := range out.worker.Starts {
		c.started = append(c.started, a.Tenant())
		state := job.Succeeded
		if a.ID.Number <= c.failures {
			state = job.Failed
		}
		c.running = append(c.running, event{c.now + lockstepTask, func() {
			c.call(node, func(out *effects) {
				c.workers[node-1].Finished(c.now, a, proto.Outcome{State: state}, &out.worker)
			})
		}})
	}
	for _, j := range out.Ended {
		c.succeeded, c.finished = c.succeeded+j.Counts.Succeeded, c.now
	}
}

func (c *lockstep) run() {
	for {
		at, node := proto.Never, 0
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
		case at == proto.Never:
			return
		case from != nil:
			do := (*from)[0].do
			*from = (*from)[1:]
			do()
		case node == 0:
			c.call(0, func(out *effects) { c.scheduler.Tick(c.now, &out.Outbox) })
		default:
			c.call(node, func(out *effects) { c.workers[node-1].Tick(c.now, &out.worker) })
		}
	}
}
