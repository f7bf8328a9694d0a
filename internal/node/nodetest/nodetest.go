// Package nodetest has what the tests of schedulers and of workers share.
package nodetest

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/settings"
)

// Token is that of every cluster in a test.
const Token = "a token for tests only"

// Policies are the names of all policies.
var Policies = []string{"harrier", "sparrow", "hawk", "eagle"}

// NoReserve lets any task take any slot.
var NoReserve = settings.Given{Reserve: new(0.0)}

// Main runs the tests, and fails if they leave a goroutine. A ping to a member that has stopped
// outlives Close until it times out; the tests of gossip see that it does.
func Main(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// Dial links a client to a scheduler, until the test ends.
func Dial(t testing.TB, scheduler interface{ Addr() string }) *client.Client {
	t.Helper()
	c := Must(client.Dial(t.Context(), client.Config{Addrs: []string{scheduler.Addr()}, Token: Token}))(t)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// SkipBulkIfShort is for a test of much data or many jobs.
func SkipBulkIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("its bulk is slow under the race detector")
	}
}

// Amount is one resource.
func Amount(name string, count int64) job.Resources { return job.Resources{{Name: name, Count: count}} }

// Must fails the test on an error, and else gives the value.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Ended is a context that has been cancelled.
func Ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// Repeat is so many equal tasks.
func Repeat(n int, task job.Task) []job.Task { return slices.Repeat([]job.Task{task}, n) }

// Submit submits a job with no options.
func Submit(t testing.TB, c *client.Client, spec job.Spec, tasks []job.Task) *client.Job {
	t.Helper()
	return Must(c.Submit(t.Context(), spec, tasks, client.Options{}))(t)
}

// Collect reads all of a job's results.
func Collect(t testing.TB, j *client.Job) (results []job.Result) {
	t.Helper()
	for {
		more, err := j.Next(t.Context())
		if errors.Is(err, io.EOF) {
			return results
		}
		results = append(results, Must(more, err)(t)...)
	}
}

// Succeed requires exactly one good result for each of so many tasks.
func Succeed(t testing.TB, j *client.Job, tasks int) []job.Result {
	t.Helper()
	results := Collect(t, j)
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

type function interface {
	~func(context.Context, []byte) ([]byte, error)
}

// Gate is a function whose tasks say that they have started, and then wait to be let through.
// F and T are Func and Task of package worker, which this one may not import, since that package's tests import this.
type Gate[F function, T any] struct {
	Started chan T
	Open    chan struct{}
	taskOf  func(context.Context) (T, bool)
}

// NewGate makes a gate that is shut.
func NewGate[F function, T any](taskOf func(context.Context) (T, bool)) *Gate[F, T] {
	return &Gate[F, T]{Started: make(chan T, 1000), Open: make(chan struct{}), taskOf: taskOf}
}

// Funcs has the function, under the name "gate".
func (g *Gate[F, T]) Funcs() map[string]F {
	return map[string]F{"gate": func(ctx context.Context, _ []byte) ([]byte, error) {
		task, _ := g.taskOf(ctx)
		g.Started <- task
		select {
		case <-g.Open:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}}
}

// Await waits for so many tasks to start.
func (g *Gate[F, T]) Await(tasks int) {
	for range tasks {
		<-g.Started
	}
}
