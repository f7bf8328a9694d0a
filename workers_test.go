package harrier_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier"
)

func TestSetupAndTeardownRunOnceForEachWorker(t *testing.T) {
	var events []string
	broken, failing := errors.New("no database"), ""
	config := harrier.LocalConfig{Workers: 2, Slots: 1}
	config.Funcs = []harrier.Handler{harrier.DefineBytes("state", func(ctx context.Context, _ []byte) ([]byte, error) {
		return harrier.TaskInfo(ctx).State.([]byte), nil
	})}
	tornDown := make(chan string, 10)
	config.Setup = func(_ context.Context, worker string) (any, func(), error) {
		if events = append(events, worker); worker == failing {
			return nil, nil, broken
		}
		return []byte("of " + worker), func() { tornDown <- worker }, nil
	}
	local := must(harrier.StartLocal(bounded(t), config))
	for _, r := range runJob(t, local.Client(), calls("state", 20)) {
		if string(r.Output) != "of "+r.Worker || len(tornDown) > 0 {
			t.Errorf("got %+v after %d teardowns", r, len(tornDown))
		}
	}
	check(t, errors.Join(local.Close(), local.Close()))
	if !slices.Equal(events, []string{"worker-1", "worker-2"}) || len(tornDown) != 2 {
		t.Fatalf("the set-ups were %v, with %d teardowns", events, len(tornDown))
	}
	if first, second := <-tornDown, <-tornDown; first == second {
		t.Errorf("%s was torn down twice", first)
	}

	failing = "worker-2"
	_, err := harrier.StartLocal(bounded(t), config)
	if expectError(t, err, broken, "worker-2"); len(tornDown) != 1 || <-tornDown != "worker-1" {
		t.Error("the worker that had been set up was not torn down")
	}
	_, err = harrier.StartWorker(bounded(t), harrier.WorkerConfig{Join: []string{startScheduler(t).Addr()}, Token: "wrong", Setup: config.Setup})
	if expectError(t, err, harrier.ErrUnauthorized, ""); len(tornDown) != 1 {
		t.Error("the worker that could not join was not torn down")
	}
}

func TestTeardownWaitsForAStoppedTask(t *testing.T) {
	s, events := startScheduler(t), make(chan string, 3)
	w := startWorker(t, s, harrier.WorkerConfig{
		Setup: func(context.Context, string) (any, func(), error) { return nil, func() { events <- "teardown" }, nil },
		Funcs: []harrier.Handler{harrier.DefineBytes("f", func(ctx context.Context, _ []byte) ([]byte, error) {
			events <- "started"
			<-ctx.Done()
			events <- "stopped"
			return nil, nil
		})},
	})
	submit(t, s.Client(), calls("f", 1))
	<-events
	_ = w.Shutdown(ended())
	if got := []string{<-events, <-events}; got[0] != "stopped" {
		t.Errorf("the order was %v", got)
	}
}

// watch returns a function that requires the next event, and gives its boot id.
func watch(t *testing.T, c *harrier.Client) func(name string, left bool) uint64 {
	next, stop := iter.Pull2(c.WatchWorkers(bounded(t)))
	t.Cleanup(stop)
	return func(name string, left bool) uint64 {
		t.Helper()
		event, err, _ := next()
		if err != nil || event.Worker.Name != name || event.Left != left {
			t.Fatalf("got %+v, %v; want %s with Left %v", event, err, name, left)
		}
		return event.Worker.BootID
	}
}

func TestWatchTellsARestartFromADroppedLink(t *testing.T) {
	s := startScheduler(t)
	link := startProxiedWorker(t, s, harrier.WorkerConfig{Name: "steady"})
	expect := watch(t, s.Client())
	if boot, r := expect("steady", false), runJob(t, s.Client(), calls("noop", 1))[0]; boot == 0 || r.BootID != boot {
		t.Errorf("worker %x gave %+v", boot, r)
	}
	link.drop()
	spec := calls("noop", 1)
	spec.WaitForWorkers = true
	expectStates(t, runJob(t, s.Client(), spec), harrier.Succeeded) // over a new link

	w := startWorker(t, s, harrier.WorkerConfig{Name: "restarts"})
	boot := expect("restarts", false)
	_ = w.Shutdown(ended())
	if left := expect("restarts", true); left != boot {
		t.Errorf("%x joined, and %x left", boot, left)
	}
	startWorker(t, s, harrier.WorkerConfig{Name: "restarts"})
	if expect("restarts", false) == boot {
		t.Error("the boot id outlived a restart")
	}
}

func TestWatchGoesOnAtAnotherScheduler(t *testing.T) {
	first := startScheduler(t)
	second := startScheduler(t, first.Addr())
	goes := startWorker(t, first, harrier.WorkerConfig{Name: "goes"})
	startWorker(t, first, harrier.WorkerConfig{Name: "stays"})
	c, link := dialThroughProxy(t, first, second.Addr())
	eventually(t, "the second has both workers", func() bool { return len(must(second.Client().Workers(bounded(t)))) == 2 })
	expect := watch(t, c)
	expect("goes", false)
	expect("stays", false)

	link.listener.Close()
	link.drop()
	_ = goes.Shutdown(ended())
	expect("goes", true)
	startWorker(t, second, harrier.WorkerConfig{Name: "comes"})
	expect("comes", false)
}

func TestWatchEndsWithItsCluster(t *testing.T) {
	local := must(harrier.StartLocal(bounded(t), harrier.LocalConfig{}))
	var last error
	for _, last = range local.Client().WatchWorkers(bounded(t)) {
		check(t, local.Close())
	}
	expectError(t, last, harrier.ErrUnavailable, "")
}

func TestCapacityLeavesOutADrainingWorker(t *testing.T) {
	ctx, s, g := bounded(t), startScheduler(t), newGate(t, true)
	busy := startWorker(t, s, harrier.WorkerConfig{Slots: 2, Resources: map[string]float64{"cpu": 1.5, "licence": 1}, Funcs: []harrier.Handler{g}})
	startWorker(t, s, harrier.WorkerConfig{Slots: 3, Resources: map[string]float64{"cpu": 1, "licence": 4}})
	submit(t, s.Client(), calls("gate", 1))
	<-g.entered
	if c := must(s.Client().Capacity(ctx)); c.Workers != 2 || c.Slots != 5 || c.Running != 1 || c.Resources["cpu"] != 2.5 || c.Resources["licence"] != 5 {
		t.Errorf("got %+v", c)
	}
	stopped := make(chan error)
	go func() { stopped <- busy.Shutdown(ctx) }()
	eventually(t, "one worker counts", func() bool { return must(s.Client().Capacity(ctx)).Slots == 3 })
	g.open()
	check(t, <-stopped)
}

func TestLendingIsChosenAndShown(t *testing.T) {
	for name, c := range map[string]struct {
		config harrier.LocalConfig
		lends  bool
	}{
		"by default":           {harrier.LocalConfig{Slots: 2}, true},
		"told not to":          {harrier.LocalConfig{Slots: 2, Lend: new(false)}, false},
		"one slot":             {harrier.LocalConfig{Slots: 1}, false},
		"one slot, told to":    {harrier.LocalConfig{Slots: 1, Lend: new(true)}, true},
		"under another policy": {harrier.LocalConfig{Slots: 2, Policy: "eagle"}, false},
	} {
		local := must(harrier.StartLocal(bounded(t), c.config))
		if w := must(local.Client().Workers(bounded(t)))[0]; w.Lends != c.lends || w.Lent != 0 {
			t.Errorf("%s: got %+v", name, w)
		}
		for event, err := range local.Client().WatchWorkers(bounded(t)) {
			if check(t, err); event.Worker.Lends != c.lends {
				t.Errorf("%s: it joined as %+v", name, event.Worker)
			}
			break
		}
		check(t, local.Close())
	}
}

func TestUnknownYieldIsRefused(t *testing.T) {
	c, spec := startLocal(t, 1, 1), calls("noop", 1)
	spec.Yield = harrier.YieldNever
	expectStates(t, runJob(t, c, spec), harrier.Succeeded)
	spec.Yield = "pause"
	if _, err := c.Submit(bounded(t), spec); !errors.Is(err, harrier.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
