package harrier_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

// zones is a cluster of the workers a1, a2, b1 and b2, each with two slots and its letter as its zone.
type zones struct {
	*testing.T
	*gate
	scheduler *harrier.Scheduler
	client    *harrier.Client
}

func startZones(t *testing.T) zones {
	z := zones{T: t, gate: newGate(t, true)}
	z.scheduler = must(harrier.StartScheduler(bounded(t), harrier.SchedulerConfig{Token: testToken, Reserve: new(0.0)}))
	t.Cleanup(func() { _ = z.scheduler.Shutdown(ended()) })
	for _, name := range []string{"a1", "a2", "b1", "b2"} {
		z.join(name)
	}
	z.client = must(harrier.Dial(bounded(t), harrier.ClientConfig{Addrs: []string{z.scheduler.Addr()}, Token: testToken}))
	t.Cleanup(func() { _ = z.client.Close() })
	return z
}

func (z zones) join(name string) {
	startWorker(z.T, z.scheduler, harrier.WorkerConfig{
		Name: name, Slots: 2, Labels: map[string]string{"zone": name[:1], "size": name[1:]}, Funcs: []harrier.Handler{z.gate},
	})
}

// starts waits until so many more tasks are in the gate, and gives their workers in order of name.
func (z zones) starts(n int) (workers []string) {
	z.Helper()
	for ctx := bounded(z.T); len(workers) < n; {
		select {
		case task := <-z.entered:
			workers = append(workers, task.Worker)
		case <-ctx.Done():
			z.Fatalf("only %d of %d tasks started", len(workers), n)
		}
	}
	slices.Sort(workers)
	return workers
}

func (z zones) expectWaiting(j *harrier.Job, tasks int, reason string) harrier.Waiting {
	z.Helper()
	w := must(j.Explain(bounded(z.T)))
	if len(w) != 1 || w[0].Tasks != tasks || w[0].Reason != reason {
		z.Fatalf("got %+v; want %d tasks that wait for %s", w, tasks, reason)
	}
	return w[0]
}

// ranOn waits for a job to succeed, and gives its workers in order of name.
func (z zones) ranOn(j *harrier.Job) []string {
	z.Helper()
	workers := map[string]bool{}
	for _, r := range must(j.Wait(bounded(z.T))) {
		if workers[r.Worker] = true; r.State != harrier.Succeeded {
			z.Fatalf("got %+v", r)
		}
	}
	return slices.Sorted(maps.Keys(workers))
}

func expectText(t *testing.T, got any, want ...string) {
	t.Helper()
	if !slices.Contains(want, fmt.Sprint(got)) {
		t.Errorf("got %v; want one of %q", got, want)
	}
}

func TestTaskKeepsTheJobsRequireUnlessItGivesItsOwn(t *testing.T) {
	z := startZones(t)
	j := submit(t, z.client, harrier.JobSpec{Require: map[string]string{"zone": "c"}, WaitForWorkers: true, Tasks: []harrier.TaskSpec{
		{Func: "noop", Timeout: new(time.Hour)}, {Func: "gate", Require: map[string]string{}}, {Func: "gate", Where: []string{}},
	}})
	z.starts(2)
	w := z.expectWaiting(j, 1, "no_worker")
	expectText(t, fmt.Sprint(w.Indexes, w.Workers), "[0] [{missing_label zone=c 4}]")
	z.join("c1")
	z.open()
	expectText(t, must(j.Wait(bounded(t)))[0].Worker, "c1")
	expectText(t, must(j.Explain(bounded(t))), "[]")
}

func TestWhereChoosesWorkers(t *testing.T) {
	z, spec := startZones(t), calls("noop", 20)
	spec.Where, spec.Tenant = []string{"zone!=a", "size>1", "!spot"}, "web"
	j := submit(t, z.client, spec)
	expectText(t, z.ranOn(j), "[b2]")
	expectText(t, must(j.Status(bounded(t))).Tenant, "web")

	spec.Require = map[string]string{"zone": "a"}
	_, err := z.client.Submit(bounded(t), spec)
	expectError(t, err, harrier.ErrUnschedulable, "2 without a label that meets zone!=a, 2 without a label that meets zone=a")
}

func TestWorkerThatJoinsGetsWaitingTasks(t *testing.T) {
	z := startZones(t)
	j := submit(t, z.client, calls("gate", 508))
	z.starts(8)
	z.join("c1")
	expectText(t, z.starts(2), "[c1 c1]")
	check(t, j.Cancel(bounded(t)))
}

func TestTasksStayWithAPreferredWorkerUntilPreferWait(t *testing.T) {
	z, spec := startZones(t), calls("noop", 1000)
	spec.Prefer, spec.PreferWait = []string{"b1"}, time.Hour
	expectText(t, z.ranOn(submit(t, z.client, spec)), "[b1]")

	spec.Tasks = calls("gate", 1000).Tasks
	patient := submit(t, z.client, spec)
	expectText(t, z.starts(2), "[b1 b1]")
	if w := must(patient.Explain(bounded(t))); len(w) != 1 || w[0].Reason != "prefer" {
		t.Errorf("got %+v", w)
	}
	spec.PreferWait = 20 * time.Millisecond
	submit(t, z.client, spec)
	expectText(t, z.starts(6), "[a1 a1 a2 a2 b2 b2]")
}

func TestSpreadHoldsTasksApart(t *testing.T) {
	for _, spec := range []harrier.JobSpec{{Spread: "zone"}, {PreferSpread: "zone", PreferWait: time.Hour}} {
		z := startZones(t)
		spec.Tasks = calls("gate", 8).Tasks
		j := submit(t, z.client, spec)
		expectText(t, z.starts(2), "[a1 b1]", "[a1 b2]", "[a2 b1]", "[a2 b2]")
		z.expectWaiting(j, 6, "spread")
		z.open()
		z.ranOn(j)
	}
}

func TestTogetherHoldsTasksAtOneSite(t *testing.T) {
	for reason, spec := range map[string]harrier.JobSpec{"busy": {Together: "zone"}, "prefer": {PreferTogether: "zone", PreferWait: time.Hour}} {
		z := startZones(t)
		spec.Tasks = calls("gate", 8).Tasks
		j := submit(t, z.client, spec)
		expectText(t, z.starts(4), "[a1 a1 a2 a2]", "[b1 b1 b2 b2]")
		z.expectWaiting(j, 4, reason)
		z.open()
		expectText(t, z.ranOn(j), "[a1 a2]", "[b1 b2]")
	}
}

func TestSoftAffinitiesGiveWayAfterPreferWait(t *testing.T) {
	for _, spec := range []harrier.JobSpec{{PreferSpread: "zone"}, {PreferTogether: "zone"}} {
		z := startZones(t)
		spec.Tasks, spec.PreferWait = calls("gate", 8).Tasks, 20*time.Millisecond
		submit(t, z.client, spec)
		expectText(t, z.starts(8), "[a1 a1 a2 a2 b1 b1 b2 b2]")
	}
}

func TestGraphGoesByLongestPathAndSkipsAfterAFailure(t *testing.T) {
	var order []string
	for r, err := range submit(t, startLocal(t, 1, 1), harrier.JobSpec{MaxRunning: 1, Estimate: time.Second, Tasks: []harrier.TaskSpec{
		{ID: "alone", Func: "noop"},
		{ID: "third", Func: "noop", After: []string{"second"}},
		{ID: "fourth", Func: "noop", After: []string{"third", "first"}},
		{ID: "second", Func: "sleep", After: []string{"first"}},
		{ID: "first", Func: "noop"},
	}}).Results(bounded(t)) {
		check(t, err)
		order = append(order, r.ID+" "+string(r.State))
	}
	expectText(t, order, "[first succeeded second failed third skipped fourth skipped alone succeeded]")
}

func TestJobMovesUpAsItsDeadlineNears(t *testing.T) {
	g := newGate(t, true)
	c := startLocal(t, 1, 1, g)
	spec := calls("gate", 1)
	spec.Estimate = time.Hour
	submit(t, c, spec)
	<-g.entered
	earlier := submit(t, c, spec)
	spec.Deadline = time.Hour // which leaves it no slack
	urgent := submit(t, c, spec)
	must(c.Workers(bounded(t))) // the worker's reply follows whatever it was told of the jobs
	g.open()
	expectText(t, []string{(<-g.entered).Job, (<-g.entered).Job}, fmt.Sprint([]string{urgent.ID(), earlier.ID()}))
}

func TestBadPlacements(t *testing.T) {
	c := startLocal(t, 1, 1)
	for words, spec := range map[string]harrier.JobSpec{
		`job: where: "a==b"`:             {Where: []string{"a==b"}},
		"job: resources: gpu cannot be":  {Resources: map[string]float64{"gpu": -1}},
		"job: Spread, PreferSpread":      {Spread: "a", PreferSpread: "b"},
		"job: Together, PreferTogether":  {Together: "zone=a"},
		`job: tasks[0].prefer: ""`:       {Tasks: []harrier.TaskSpec{{Func: "noop", Prefer: []string{""}}}},
		`wait for each other: "a" after`: {Tasks: []harrier.TaskSpec{{Func: "noop", ID: "a", After: []string{"a"}}}},
	} {
		spec.Tasks = append(spec.Tasks, harrier.TaskSpec{Func: "noop"})
		_, err := c.Submit(bounded(t), spec)
		expectError(t, err, harrier.ErrInvalid, words)
	}
}
