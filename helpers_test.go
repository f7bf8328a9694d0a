package harrier_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/harrier-sched/harrier"
)

const testToken = "token-for-tests"

// A ping to a member that has stopped outlives Close until it times out. The tests of gossip see that it does.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// bounded turns a hang into a failure.
func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want an error that is %q and says %q", err, kind, words)
	}
}

func expectStates(t *testing.T, results []harrier.Result, want ...harrier.State) {
	t.Helper()
	if !slices.EqualFunc(results, want, func(r harrier.Result, s harrier.State) bool { return r.State == s }) {
		t.Fatalf("got %+v; want the states %v", results, want)
	}
}

// eventually polls for what no event announces.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for ctx := bounded(t); !happened(); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func startLocal(t testing.TB, workers, slots int, funcs ...harrier.Handler) *harrier.Client {
	local := must(harrier.StartLocal(t.Context(), harrier.LocalConfig{Workers: workers, Slots: slots, Lend: new(false), Funcs: funcs}))
	t.Cleanup(func() { check(t, local.Close()) })
	return local.Client()
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func startScheduler(t *testing.T, join ...string) *harrier.Scheduler {
	s := must(harrier.StartScheduler(bounded(t), harrier.SchedulerConfig{Join: join, Token: testToken}))
	t.Cleanup(func() { _ = s.Shutdown(ended()) })
	return s
}

func startWorker(t *testing.T, s *harrier.Scheduler, config harrier.WorkerConfig) *harrier.Worker {
	config.Join, config.Token = []string{s.Addr()}, testToken
	config.Lend = cmp.Or(config.Lend, new(false)) // or else a task that a test holds for a second would lend its slot
	w := must(harrier.StartWorker(bounded(t), config))
	t.Cleanup(func() { _ = w.Shutdown(ended()) })
	return w
}

func calls(name string, n int) harrier.JobSpec {
	return harrier.JobSpec{Tasks: slices.Repeat([]harrier.TaskSpec{{Func: name}}, n)}
}

func submit(t *testing.T, c *harrier.Client, spec harrier.JobSpec) *harrier.Job {
	return must(c.Submit(bounded(t), spec))
}

func runJob(t *testing.T, c *harrier.Client, spec harrier.JobSpec) []harrier.Result {
	return must(submit(t, c, spec).Wait(bounded(t)))
}

// gate is the function "gate", which blocks until it is opened.
type gate struct {
	harrier.Handler
	entered chan harrier.RunningTask
	open    context.CancelFunc
}

func newGate(t *testing.T, heedsContext bool) *gate {
	opened, open := context.WithCancel(t.Context())
	g := &gate{entered: make(chan harrier.RunningTask, 100), open: open}
	g.Handler = harrier.DefineBytes("gate", func(ctx context.Context, _ []byte) ([]byte, error) {
		select {
		case g.entered <- harrier.TaskInfo(ctx):
		case <-t.Context().Done(): // The gate opens as the test ends, on more tasks than entered holds.
		}
		if !heedsContext {
			ctx = context.Background()
		}
		select {
		case <-opened.Done():
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	return g
}
