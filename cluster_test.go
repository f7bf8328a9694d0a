package harrier_test

import (
	"cmp"
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func TestFunctionOnOneWorkerOfFive(t *testing.T) {
	s := startScheduler(t)
	for range 4 {
		startWorker(t, s, harrier.WorkerConfig{Slots: 1})
	}
	able := startWorker(t, s, harrier.WorkerConfig{Slots: 1, Funcs: []harrier.Handler{double}})
	for _, r := range runJob(t, s.Client(), calls("double", 50)) {
		if r.State != harrier.Succeeded || r.Worker != able.Name() || r.Attempt != 1 {
			t.Fatalf("got %+v", r)
		}
	}
}

func TestLabelThatNobodyHasYet(t *testing.T) {
	s, g := startScheduler(t), newGate(t, true)
	startWorker(t, s, harrier.WorkerConfig{Slots: 1, Labels: map[string]string{"zone": "a"}, Funcs: []harrier.Handler{g}})
	submit(t, s.Client(), calls("gate", 1))
	<-g.entered

	spec := calls("noop", 1)
	spec.Require = map[string]string{"zone": "a"}
	behindTheGate := submit(t, s.Client(), spec) // a busy cluster is not an impossible one

	spec.Require = map[string]string{"zone": "b"}
	_, err := s.Client().Submit(bounded(t), spec)
	expectError(t, err, harrier.ErrUnschedulable, "zone")
	spec.WaitForWorkers = true
	patient := submit(t, s.Client(), spec)
	startWorker(t, s, harrier.WorkerConfig{Name: "late", Labels: spec.Require})
	if r := must(patient.Wait(bounded(t)))[0]; r.Worker != "late" {
		t.Errorf("got %+v", r)
	}
	g.open()
	expectStates(t, must(behindTheGate.Wait(bounded(t))), harrier.Succeeded)
}

func TestSchedulersAnswerForEachOthersJobs(t *testing.T) {
	ctx, owner, g := bounded(t), startScheduler(t), newGate(t, true)
	startWorker(t, owner, harrier.WorkerConfig{Name: "shared", Slots: 2, Funcs: []harrier.Handler{g}})
	other := startScheduler(t, owner.Addr())
	c := must(harrier.Dial(ctx, harrier.ClientConfig{Addrs: []string{other.Addr()}, Token: testToken}))
	defer c.Close()

	job := c.Job(submit(t, owner.Client(), calls("gate", 1)).ID())
	<-g.entered
	if s := must(job.Status(ctx)); s.Scheduler != owner.Name() || s.State != harrier.Running {
		t.Errorf("the status is %+v", s)
	}
	if w := must(c.Workers(ctx)); len(w) != 1 || w[0].Name != "shared" || w[0].Slots != 2 || w[0].Running != 1 {
		t.Errorf("the workers are %+v", w)
	}
	check(t, job.Cancel(ctx))
	expectStates(t, must(job.Wait(ctx)), harrier.Cancelled)

	check(t, owner.Shutdown(ctx))
	_, err := job.Status(ctx)
	expectError(t, err, harrier.ErrJobLost, job.ID())
	expectStates(t, runJob(t, c, calls("noop", 1)), harrier.Succeeded)
}

func TestShutdownKeepsItsDeadline(t *testing.T) {
	s, g := startScheduler(t), newGate(t, false)
	w := startWorker(t, s, harrier.WorkerConfig{Funcs: []harrier.Handler{g}})
	submit(t, s.Client(), calls("gate", 1))
	<-g.entered
	// The gate opens only when the test ends, so returning at all is keeping the deadline.
	for _, shutdown := range []func(context.Context) error{w.Shutdown, s.Shutdown} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		expectError(t, shutdown(ctx), context.DeadlineExceeded, "")
		cancel()
	}
}

func TestShutdownLetsARunningTaskFinish(t *testing.T) {
	ctx, s, g := bounded(t), startScheduler(t), newGate(t, true)
	w := startWorker(t, s, harrier.WorkerConfig{Funcs: []harrier.Handler{g}})
	job := submit(t, s.Client(), calls("gate", 1))
	<-g.entered
	stopped := make(chan error)
	go func() { stopped <- w.Shutdown(ctx) }()
	eventually(t, "the worker drains", func() bool { return must(s.Client().Workers(ctx))[0].Draining })
	g.open()
	check(t, <-stopped)
	expectStates(t, must(job.Wait(ctx)), harrier.Succeeded)
}

// Shutdown waits for the readers of results, so it returns only if the dropped handle is no longer one.
func TestDroppedHandleIsReleased(t *testing.T) {
	ctx, s := bounded(t), startScheduler(t)
	large := harrier.DefineBytes("large", func(context.Context, []byte) ([]byte, error) { return make([]byte, 1<<20), nil })
	startWorker(t, s, harrier.WorkerConfig{Funcs: []harrier.Handler{large}})
	submit(t, s.Client(), calls("large", 16)) // more than is sent unasked
	stopped := make(chan error, 1)
	go func() { stopped <- s.Shutdown(ctx) }()
	eventually(t, "the scheduler stops", func() bool { runtime.GC(); return len(stopped) > 0 })
	check(t, cmp.Or(<-stopped, ctx.Err()))
}

func TestTokenAndAddressFallBackOnTheEnvironment(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("HARRIER_TOKEN", "")
	ctx := bounded(t)
	s := must(harrier.StartScheduler(ctx, harrier.SchedulerConfig{}))
	defer func() { check(t, s.Shutdown(ctx)) }()
	t.Setenv("HARRIER_ADDR", s.Addr())
	check(t, must(harrier.Dial(ctx, harrier.ClientConfig{})).Close())

	t.Setenv("HARRIER_TOKEN", "wrong")
	_, err := harrier.Dial(ctx, harrier.ClientConfig{})
	expectError(t, err, harrier.ErrUnauthorized, "HARRIER_TOKEN")
	_, err = harrier.StartWorker(ctx, harrier.WorkerConfig{Join: []string{s.Addr()}})
	expectError(t, err, harrier.ErrUnauthorized, "HARRIER_TOKEN")
}

func TestBadConfigs(t *testing.T) {
	ctx, s := bounded(t), startScheduler(t)
	_, err := harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: testToken, Listen: s.Addr()})
	expectError(t, err, harrier.ErrInvalid, "in use")
	_, err = harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: testToken, Join: []string{s.Addr()}, Policy: "sparrow"})
	expectError(t, err, harrier.ErrInvalid, "sparrow")
	_, err = harrier.StartWorker(ctx, harrier.WorkerConfig{Token: testToken})
	expectError(t, err, harrier.ErrInvalid, "Join")
	_, err = harrier.StartLocal(ctx, harrier.LocalConfig{Slots: -1})
	expectError(t, err, harrier.ErrInvalid, "slots")
}
