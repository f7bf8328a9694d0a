package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/wire"
)

var failing = job.Task{Func: "sleep", Input: []byte("no duration")}

func named(id string, task job.Task, after ...string) job.Task {
	task.ID, task.Order = id, job.After(after...)
	return task
}

func statesOf(results []job.Result) string {
	slices.SortFunc(results, func(a, b job.Result) int { return a.Index - b.Index })
	var states []string
	for _, r := range results {
		states = append(states, r.State.String())
	}
	return fmt.Sprint(states)
}

// crashFirst ends the first scheduler, once the client has all that it has sent.
func (p pair) crashFirst(t *testing.T, j *client.Job) {
	t.Helper()
	Must(p.client.Status(t.Context(), j.ID()))(t)
	p.first.Close()
}

func recordOf(s *Scheduler, id string) (r *results.Record) {
	s.Node.Step(func(proto.Time) { r, _ = s.own.find(id) })
	return r
}

func TestCancelledTaskMakesAMovedJobCancelled(t *testing.T) {
	p := startPair(t)
	j := Submit(t, p.client, job.Spec{}, Repeat(2, job.Task{Func: "gate"}))
	p.gate.Await(2)
	Must(0, j.CancelTask(t.Context(), 0))(t)
	results := Must(j.Next(t.Context()))(t)
	p.first.Close()
	close(p.gate.Open)
	if got := statesOf(append(results, Collect(t, j)...)); got != "[cancelled succeeded]" || j.State() != job.Cancelled {
		t.Errorf("the job has %v, with %s", j.State(), got)
	}
}

func TestTaskCancelledBySomeoneElseStaysSoWhileTheReaderLags(t *testing.T) {
	p := startPair(t)
	const filling = wire.ResultWindow >> 20
	tasks := append(Repeat(filling, job.Task{Func: "echo", Input: make([]byte, 1<<20)}), job.Task{Func: "gate"})
	j := Submit(t, p.client, job.Spec{MaxRunning: 1}, tasks)
	p.gate.Await(1)
	Must(p.second.Client().CancelTask(t.Context(), j.ID(), filling))(t)
	p.crashFirst(t, j)
	close(p.gate.Open)
	if results := Collect(t, j); j.State() != job.Cancelled || len(results) != len(tasks) || len(p.gate.Started) > 0 {
		t.Errorf("the job has %v, with %s and %d more starts", j.State(), statesOf(results), len(p.gate.Started))
	}
}

func TestMovedTaskKeepsItsUsedRetries(t *testing.T) {
	p, attempts := startPair(t), make(chan int, 10)
	startWorker(t, p.second, worker.Config{Slots: 1, Funcs: map[string]worker.Func{"flaky": func(ctx context.Context, _ []byte) ([]byte, error) {
		task, _ := worker.TaskOf(ctx)
		attempts <- task.Attempt
		if task.Attempt == 3 {
			<-ctx.Done()
		}
		return nil, errors.New("again")
	}}})
	j := Submit(t, p.client, job.Spec{Retries: 2, WaitForWorkers: true, Timing: &job.Timing{RetryDelay: new(time.Duration)}}, Repeat(1, job.Task{Func: "flaky"}))
	for range 3 {
		<-attempts
	}
	p.crashFirst(t, j)
	if r := Collect(t, j)[0]; r.State != job.Failed || r.Attempt != 4 || len(attempts) != 1 {
		t.Errorf("got %+v after %d more attempts, where one was left", r, len(attempts))
	}
}

func TestMovedJobKeepsItsHaltCount(t *testing.T) {
	p := startPair(t)
	j := Submit(t, p.client, job.Spec{HaltAfter: 2, HaltNow: true}, []job.Task{
		failing, named("a", job.Task{Func: "gate"}), named("b", failing, "a"), {Func: "sleep", Input: []byte(`"1h"`)},
	})
	results := Must(j.Next(t.Context()))(t)
	p.first.Close()
	close(p.gate.Open)
	if got := statesOf(append(results, Collect(t, j)...)); got != "[failed succeeded failed cancelled]" {
		t.Errorf("got %s", got)
	}
}

func TestSchedulerGoesOnFromAnyPast(t *testing.T) {
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 1})
	noop := job.Task{Func: "noop"}
	for want, test := range map[string]struct {
		spec job.Spec
		past job.Past
	}{
		"{3 0 0 0 1 0 0 0 2}": {past: job.Past{States: []byte{byte(job.Failed), 0, 0}}}, // it died before it had skipped them
		"{3 0 0 0 0 1 0 0 2}": {past: job.Past{States: make([]byte, 3), Memo: job.Memo{CancelledTasks: []int{0}}}},
		"{3 0 0 0 0 0 3 0 0}": {job.Spec{Deadline: time.Hour}, job.Past{States: make([]byte, 3), Age: 2 * time.Hour}},
	} {
		tasks := []job.Task{named("a", noop), named("b", noop, "a"), named("c", noop, "b")}
		var rec *results.Record
		s.Node.Step(func(now proto.Time) {
			var err *job.Error
			rec, err = s.own.intake.start(now, submission{call: call{client: &clientLink{}}, Submit: &wire.Submit{Spec: test.spec, Tasks: tasks}, past: &test.past}, 0)
			if err != nil {
				panic(err)
			}
		})
		<-s.Node.When(func() bool { return rec.Job().State.Ended() })
		if got := fmt.Sprint(rec.Job().Counts); got != want || rec.Spec().Deadline != test.spec.Deadline {
			t.Errorf("got %s, want %s; a retry would have %v", got, want, rec.Spec().Deadline)
		}
	}
}

func TestBudgetIsNotRenewedByAMoveOrARetry(t *testing.T) {
	const budget, cost = 1000, 100
	p := startPair(t)
	startWorker(t, p.second, worker.Config{Slots: 1, Cost: cost, Labels: map[string]string{"dear": "yes"}, Funcs: p.gate.Funcs()})
	spec := job.Spec{QoS: &job.QoS{Budget: budget}, Require: job.Equal(map[string]string{"dear": "yes"}), WaitForWorkers: true}
	j := Submit(t, p.client, spec, []job.Task{
		named("a", job.Task{Func: "sleep", Input: []byte(`"10ms"`)}), named("b", job.Task{Func: "gate"}, "a"), named("c", failing, "b"),
	})
	results := Must(j.Next(t.Context()))(t)
	p.first.Close()
	close(p.gate.Open)
	var spent float64
	for _, r := range append(results, Collect(t, j)...) {
		spent += cost * r.Ran.Seconds()
	}
	retry := Must(p.client.Retry(t.Context(), j.ID(), job.Changes{}))(t)
	if left := recordOf(p.second, retry.ID).Job().Spec.QoS.Budget; left != budget-spent {
		t.Errorf("%v is left after %v was spent", left, spent)
	}
}

func startMoreWorkers(t *testing.T, seed *Scheduler, g *gate) {
	for range 4 {
		startWorker(t, seed, worker.Config{Slots: 3, Funcs: g.Funcs()})
	}
}

var togetherOnAWorker = job.Spec{Together: job.Affinity{Label: job.WorkerLabel}, WaitForWorkers: true}

// expectRetriesOn retries a job several times, since one could find the worker by chance.
func expectRetriesOn(t *testing.T, c *client.Client, id, worker string) {
	t.Helper()
	for range 8 {
		retry := Must(c.Retry(t.Context(), id, job.Changes{}))(t)
		if r := Collect(t, Must(c.Follow(t.Context(), retry.ID, 0))(t))[0]; r.Worker != worker {
			t.Errorf("the retry ran on %s, and the first stage on %s", r.Worker, worker)
		}
	}
}

func TestJobKeepsTogetherAcrossAMoveAndARetry(t *testing.T) {
	p := startPair(t)
	startMoreWorkers(t, p.first, p.gate)
	last := named("c", failing, "b")
	last.Overrides = &job.Overrides{Require: []job.Constraint{}}
	j := Submit(t, p.client, togetherOnAWorker, []job.Task{named("a", job.Task{Func: "noop"}), named("b", job.Task{Func: "gate"}, "a"), last})
	site := Must(j.Next(t.Context()))(t)[0].Worker
	p.first.Close()
	close(p.gate.Open)
	for _, r := range Collect(t, j) {
		if r.Worker != site {
			t.Errorf("%s ran on %s, and the first stage on %s", r.ID, r.Worker, site)
		}
	}
	expectRetriesOn(t, p.client, j.ID(), site)
}

func TestDurableRetryKeepsTogetherUnderTheNextLeader(t *testing.T) {
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	startMoreWorkers(t, k.front, k.gate)
	central, spec := k.central(cfg), togetherOnAWorker
	spec.Durable = true
	j := Submit(t, k.client, spec, []job.Task{named("a", job.Task{Func: "noop"}), named("b", failing, "a")})
	site := Collect(t, j)[0].Worker
	central.Close()
	k.central(cfg)
	expectRetriesOn(t, k.client, j.ID(), site)
}

func TestMovedTaskKeepsTheDeathsUnderIt(t *testing.T) {
	p, g := startPair(t), newGate()
	doomed := startWorker(t, p.first, worker.Config{Config: daemon.Config{Name: "doomed"}, Slots: 1, Funcs: g.Funcs()})
	j := Submit(t, p.client, job.Spec{Require: job.Equal(map[string]string{job.WorkerLabel: "doomed"})}, Repeat(1, job.Task{Func: "gate"}))
	g.Await(1)
	doomed.Close()
	<-p.first.Node.When(func() bool { return p.first.own.store.Get(1).Job().Counts.Pending == 1 })
	p.crashFirst(t, j)
	results := reading(t, j)
	var try job.Try
	<-p.second.Node.When(func() bool { return p.second.own.store.Live() == 1 })
	p.second.Node.Step(func(proto.Time) { try, _ = p.second.own.store.Get(1).Job().TryOf(0, 0) })
	if try.Attempts != 1 || !slices.Equal(try.LostOn, []string{"doomed"}) || try.Blamed != 1 {
		t.Errorf("after the move the task has %+v", try)
	}
	close(g.Open)
	startWorker(t, p.second, worker.Config{Config: daemon.Config{Name: "doomed"}, Slots: 1, Funcs: g.Funcs()})
	results()
}
