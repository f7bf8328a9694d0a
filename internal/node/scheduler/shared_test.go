package scheduler

import (
	"bytes"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
)

func awaitShared(t *testing.T, g *gate, tasks int, want []byte) (indexes []int) {
	t.Helper()
	for range tasks {
		task := <-g.Started
		indexes = append(indexes, task.Index)
		if !bytes.Equal(task.Shared, want) {
			t.Errorf("task %d has %d other bytes", task.Index, len(task.Shared))
		}
	}
	return indexes
}

func expectStates(t *testing.T, results []job.Result, want ...job.State) {
	t.Helper()
	slices.SortFunc(results, func(a, b job.Result) int { return a.Index - b.Index })
	if !slices.EqualFunc(results, want, func(r job.Result, s job.State) bool { return r.State == s }) {
		t.Errorf("got %+v; want the states %v", results, want)
	}
}

func TestSharedDataMovesWithItsJob(t *testing.T) {
	p, shared := startPair(t), []byte("a table")
	j := Submit(t, p.client, job.Spec{Shared: shared}, Repeat(2, job.Task{Func: "gate"}))
	copy(shared, "reused")
	awaitShared(t, p.gate, 2, []byte("a table"))
	p.first.Close()
	go func() {
		awaitShared(t, p.gate, 2, []byte("a table"))
		close(p.gate.Open)
	}()
	Succeed(t, j, 2)
}

func TestSharedDataAndCancelledTasksOutliveTheLeader(t *testing.T) {
	k, cfg := startKeeping(t), Config{DataDir: t.TempDir()}
	central, spec := k.central(cfg), durably
	spec.Shared = bytes.Repeat([]byte("shared"), 1<<18)
	j := Submit(t, k.client, spec, Repeat(6, job.Task{Func: "gate"}))
	running := awaitShared(t, k.gate, 3, spec.Shared) // not always the first, which may be handed back
	waiting := slices.DeleteFunc([]int{0, 1, 2, 3, 4, 5}, func(index int) bool { return slices.Contains(running, index) })
	want := slices.Repeat([]job.State{job.Succeeded}, 6)
	cancel := func(index int) {
		Must(0, j.CancelTask(t.Context(), index))(t)
		want[index] = job.Cancelled
	}
	cancel(waiting[2])
	cancel(running[0])
	awaitShared(t, k.gate, 1, spec.Shared)

	central.Close()
	k.central(cfg)
	cancel(running[1])
	awaitShared(t, k.gate, 1, spec.Shared)
	close(k.gate.Open)
	expectStates(t, Collect(t, j), want...)
	if len(k.gate.Started) > 0 {
		t.Errorf("task %d started too", (<-k.gate.Started).Index)
	}
}

func TestCancelTaskFollowsAJobThatMoves(t *testing.T) {
	p := startPair(t)
	j := Submit(t, p.client, job.Spec{}, []job.Task{
		{ID: "done", Func: "noop"},
		{ID: "before", Func: "gate", Order: job.After("done")},
		{ID: "child", Func: "gate", Order: job.After("before")},
		{ID: "after", Func: "gate", Order: job.After("done")},
		{ID: "kept", Func: "gate", Order: job.After("done")},
	})
	results := Must(j.Next(t.Context()))(t)
	p.gate.Await(3)
	p.first.Close()
	// Its scheduler is dead, and the job moves only once it is read. The answer may be that nobody
	// knows yet, but the task must not move.
	_ = j.CancelTask(t.Context(), 1)
	results = append(results, Must(j.Next(t.Context()))(t)...)
	p.gate.Await(2)
	for _, index := range []int{0, 3} {
		Must(0, j.CancelTask(t.Context(), index))(t)
	}
	close(p.gate.Open)
	expectStates(t, append(results, Collect(t, j)...), job.Succeeded, job.Cancelled, job.Skipped, job.Cancelled, job.Succeeded)
	if counts := p.statusAtSecond(t, j).Counts; counts != (job.Counts{Total: 5, Succeeded: 2, Cancelled: 2, Skipped: 1}) || len(p.gate.Started) > 0 {
		t.Errorf("the job has %+v, after %d more starts", counts, len(p.gate.Started))
	}
}
