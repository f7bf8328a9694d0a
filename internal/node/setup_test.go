package node

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

const testToken = "a token for tests only"

// A ping to a member that has stopped outlives Close until it times out. The tests of gossip see that it does.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func startScheduler(t testing.TB, cfg SchedulerConfig) *Scheduler {
	t.Helper()
	cfg.Token = testToken
	s := must(StartScheduler(t.Context(), cfg))(t)
	t.Cleanup(func() { _ = s.Shutdown(ended()) })
	return s
}

func startWorker(t testing.TB, seed *Scheduler, cfg WorkerConfig) *Worker {
	t.Helper()
	funcs := StockFuncs()
	maps.Copy(funcs, cfg.Funcs)
	cfg.Token, cfg.Join, cfg.Funcs = testToken, []string{seed.Addr()}, funcs
	w := must(StartWorker(t.Context(), cfg))(t)
	t.Cleanup(func() { _ = w.Shutdown(ended()) })
	return w
}

func dial(t testing.TB, s *Scheduler) *client.Client {
	t.Helper()
	c := must(client.Dial(t.Context(), client.Config{Addrs: []string{s.Addr()}, Token: testToken}))(t)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func repeat(n int, task job.Task) []job.Task { return slices.Repeat([]job.Task{task}, n) }

func submit(t testing.TB, c *client.Client, spec job.Spec, tasks []job.Task) *client.Job {
	t.Helper()
	return must(c.Submit(t.Context(), spec, tasks, client.Options{}))(t)
}

func collect(t testing.TB, j *client.Job) (results []job.Result) {
	t.Helper()
	for {
		more, err := j.Next(t.Context())
		if errors.Is(err, io.EOF) {
			return results
		}
		results = append(results, must(more, err)(t)...)
	}
}

// succeed requires exactly one good result for each of so many tasks.
func succeed(t testing.TB, j *client.Job, tasks int) []job.Result {
	t.Helper()
	results := collect(t, j)
	slices.SortFunc(results, func(a, b job.Result) int { return a.Index - b.Index })
	if len(results) != tasks {
		t.Fatalf("%d results for %d tasks", len(results), tasks)
	}
	for i, r := range results {
		if r.Index != i || r.State != job.Succeeded {
			t.Fatalf("result %d is %+v, with the fault %+v", i, r, r.Fault)
		}
	}
	return results
}
