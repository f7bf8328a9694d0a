package scheduler

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
)

// awaitEnd reads a job to its end.
func (k keeping) awaitEnd(id string) job.Status {
	k.Helper()
	if err := Must(k.client.Follow(k.Context(), id, 0))(k).Each(k.Context(), func(*job.Result) bool { return true }); err != nil {
		k.Fatal(err)
	}
	return Must(k.client.Status(k.Context(), id))(k)
}

// retryAtOnce races requests, of which one must win and the others name it.
func (k keeping) retryAtOnce(id string, changes job.Changes) (won job.Status) {
	k.Helper()
	statuses, failures := make([]job.Status, 8), make([]error, 8)
	var racing sync.WaitGroup
	for i := range statuses {
		racing.Go(func() { statuses[i], failures[i] = k.client.Retry(k.Context(), id, changes) })
	}
	racing.Wait()
	for i, err := range failures {
		if err == nil && won.ID != "" {
			k.Fatalf("it was retried as both %s and %s", won.ID, statuses[i].ID)
		} else if err == nil {
			won = statuses[i]
		}
	}
	for _, err := range failures {
		if err != nil && (won.ID == "" || !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), won.ID+", the latest retry")) {
			k.Fatalf("the retry is %q, and another request got: %v", won.ID, err)
		}
	}
	return won
}

func TestRetriesGoOnFromTheLatestAcrossARestart(t *testing.T) {
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	central := k.central(cfg)
	hasty := &job.Overrides{Timeout: new(time.Millisecond)}
	first := Submit(t, k.client, durably, []job.Task{
		{Func: "noop"},
		{ID: "flaky", Command: &job.Command{Dir: t.TempDir(), Args: []string{"sh", "-c", "! mkdir tried"}}},
		{ID: "stuck", Func: "sleep", Input: []byte(`"1h"`), Overrides: hasty},
		{ID: "last", Func: "noop", Order: job.After("stuck")},
	}).ID()
	k.awaitEnd(first)
	if plan := Must(k.client.PlanRetry(t.Context(), first))(t); plan != (job.RetryPlan{Job: first, Tasks: 3, Skipped: 1}) {
		t.Errorf("the plan is %+v", plan)
	}
	second := k.retryAtOnce(first, job.Changes{Timeout: new(time.Duration(0))}).ID
	_ = Must(k.client.Follow(t.Context(), second, 0))(t).Each(t.Context(), func(*job.Result) bool { return false })
	Must(k.client.Cancel(t.Context(), second))(t)
	if counts := k.awaitEnd(second).Counts; counts.Succeeded != 1 || counts.Cancelled != 2 {
		t.Fatalf("the retry ended with %+v", counts)
	}

	central.Close()
	k.central(cfg)
	if status := Must(k.client.Status(t.Context(), first))(t); status.RetriedAs != second || status.RetryOf != "" {
		t.Errorf("the first job is %+v", status)
	}
	third := k.retryAtOnce(first, job.Changes{})
	if third.RetryOf != second || third.FirstJob != first {
		t.Errorf("the second retry is %+v", third)
	}
	var got string
	for _, task := range Must(k.client.Tasks(t.Context(), third.ID, client.TasksQuery{Limit: 10}))(t).Tasks {
		got += fmt.Sprintln(task.Result.ID, *task.FirstIndex, task.HasDependants)
	}
	if got != "stuck 2 true\nlast 3 false\n" {
		t.Errorf("its tasks are\n%s", got)
	}
	Must(k.client.Cancel(t.Context(), third.ID))(t)
}

func TestRetriesGoOnFromTheArchive(t *testing.T) {
	SkipBulkIfShort(t)
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	central := k.central(cfg)
	spec := durably
	spec.Shared = []byte("shared")
	flaky := job.Task{Command: &job.Command{Dir: t.TempDir(), Args: []string{"sh", "-c", "! mkdir tried"}}}
	failing := job.Task{Command: &job.Command{Args: []string{"sh", "-c", "cat $HARRIER_SHARED_FILE; exit 1"}}}
	first := k.awaitEnd(Submit(t, k.client, spec, []job.Task{{Func: "noop"}, flaky, failing}).ID())
	second := k.awaitEnd(Must(k.client.Retry(t.Context(), first.ID, job.Changes{}))(t).ID)
	runUnread(t, leaderIn(central), k.client, durably, heavy)
	awaitLeft(leaderIn(central), second.ID)
	central.Close()
	k.central(cfg)

	third := k.awaitEnd(Must(k.client.Retry(t.Context(), first.ID, job.Changes{}))(t).ID)
	task := Must(k.client.Task(t.Context(), third.ID, 0))(t)
	if third.RetryOf != second.ID || third.Counts.Total != 1 || *task.FirstIndex != 2 || string(task.Result.Process.Stdout) != "shared" {
		t.Errorf("the second retry is %+v, with the task %+v", third, task)
	}
	listed := Must(k.client.Jobs(t.Context(), client.JobsQuery{Limit: 9, Filter: job.Filter{Failures: true}}))(t).Jobs
	if len(listed) != 3 || listed[1].RetriedAs != third.ID || listed[1].RetryOf != first.ID || listed[2].RetriedAs != second.ID {
		t.Errorf("the jobs are %+v", listed)
	}
	if task = Must(k.client.Task(t.Context(), second.ID, 1))(t); *task.FirstIndex != 2 || task.What != failing.WhatRuns() {
		t.Errorf("the archived task is %+v", task)
	}
}

func TestTheTasksOfALargeJobAreKnownAfterARestart(t *testing.T) {
	SkipBulkIfShort(t)
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	central := k.central(cfg)
	tasks := make([]job.Task, 2*tasksAStep+1)
	for i := range tasks {
		tasks[i] = job.Task{ID: fmt.Sprint("part/", i), Command: &job.Command{Args: []string{"cat", strings.Repeat("folder/", 9) + fmt.Sprint(i)}}}
	}
	last := len(tasks) - 1
	tasks[0].Order = job.After(tasks[last].ID)
	spec := durably
	spec.Require = job.Equal(map[string]string{"zone": "none"})
	id := Submit(t, k.client, spec, tasks).ID()
	expect := func(state job.State) {
		t.Helper()
		for _, index := range []int{0, 15_000, last} {
			got := Must(k.client.Tasks(t.Context(), id, client.TasksQuery{ID: tasks[index].ID}))(t).Tasks
			if len(got) != 1 || got[0].Result.Index != index || got[0].Result.State != state ||
				got[0].What != tasks[index].WhatRuns() || got[0].HasDependants != (index == last) {
				t.Errorf("task %d is %+v; want it %v", index, got, state)
			}
		}
		if got := Must(k.client.Tasks(t.Context(), id, client.TasksQuery{ID: "part"}))(t).Tasks; len(got) > 0 {
			t.Errorf("an unknown id finds %+v", got)
		}
	}
	expect(job.Pending)
	central.Close()
	central = k.central(cfg)
	Must(k.client.Cancel(t.Context(), id))(t)
	expect(job.Cancelled)
	central.Close()
	k.central(cfg)
	expect(job.Cancelled)
}

func TestASnapshotHasTheRetries(t *testing.T) {
	from, to := &sharedLedger{ledger: ledger.Ledger{LastJob: 9, Retries: ledger.Retries{2: 5, 5: 9}}}, &sharedLedger{}
	var snapshot bytes.Buffer
	Must(from.Snapshot().WriteTo(&snapshot))(t)
	if err := to.Restore(&snapshot); err != nil || !maps.Equal(to.ledger.Retries, from.ledger.Retries) {
		t.Errorf("got %v: %v", to.ledger.Retries, err)
	}
}
