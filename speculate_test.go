package harrier_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func TestStragglerGetsAFreeSlotAndTheLoserIsStopped(t *testing.T) {
	ctx, g := bounded(t), newGate(t, true)
	started, stopped := make(chan harrier.RunningTask, 10), make(chan struct{})
	slowAtFirst := harrier.DefineBytes("slow", func(ctx context.Context, _ []byte) ([]byte, error) {
		task := harrier.TaskInfo(ctx)
		if started <- task; task.Attempt == 1 {
			<-ctx.Done()
			close(stopped)
			return []byte("late"), nil
		}
		return []byte("second"), nil
	})
	c := startLocal(t, 2, 1, g, slowAtFirst)
	other := submit(t, c, calls("gate", 1))
	<-g.entered
	spec := calls("slow", 1)
	spec.Speculate, spec.Estimate = true, time.Millisecond
	job := submit(t, c, spec)
	first := <-started
	eventually(t, "it has straggled", func() bool { return must(job.Status(ctx)).Elapsed > 50*time.Millisecond })
	if len(started) > 0 {
		t.Fatal("a second attempt started with no slot free")
	}

	g.open()
	var results []harrier.Result
	for r, err := range job.Results(ctx) {
		results = append(results, must(r, err))
	}
	expectStates(t, results, harrier.Succeeded)
	if r := results[0]; string(r.Output) != "second" || r.Attempt != 2 || r.Worker == first.Worker {
		t.Errorf("got %+v after an attempt on %s", r, first.Worker)
	}
	<-stopped
	expectStates(t, must(other.Wait(ctx)), harrier.Succeeded)
}

func TestOutputsOfTwoAttemptsAreKeptApart(t *testing.T) {
	// Each prints half, waits for the other's half, and prints the rest. Only one then ends.
	const script = `mkdir first 2>/dev/null && me=a || me=b
		half() { head -c 400000 /dev/zero | tr '\0' $me; }
		await() { until [ -e $1 ]; do sleep 0.01; done; }
		half; touch a-$me; await a-a; await a-b
		half; touch b-$me; await b-a; await b-b
		[ $me = $0 ] || sleep 600`
	c := startLocal(t, 2, 1)
	for _, winner := range []string{"a", "b"} {
		task := harrier.TaskSpec{Command: []string{"sh", "-c", script, winner}, Dir: t.TempDir()}
		r := runJob(t, c, harrier.JobSpec{Speculate: true, Estimate: time.Millisecond, Tasks: []harrier.TaskSpec{task}})[0]
		if r.State != harrier.Succeeded || r.Truncated || !bytes.Equal(r.Stdout, bytes.Repeat([]byte(winner), 800000)) {
			t.Errorf("%s %s with %d bytes, %d of them its own", winner, r.State, len(r.Stdout), bytes.Count(r.Stdout, []byte(winner)))
		}
	}
}

func TestCancelTaskEndsOnlyItAndItsDependants(t *testing.T) {
	ctx, g := bounded(t), newGate(t, true)
	c := startLocal(t, 1, 1, g)
	job := submit(t, c, harrier.JobSpec{Retries: 3, Tasks: []harrier.TaskSpec{
		{ID: "runs", Func: "gate", Estimate: time.Hour},
		{ID: "waits", Func: "gate", Estimate: time.Second},
		{Func: "gate", After: []string{"runs"}, Estimate: time.Second},
		{ID: "kept", Func: "gate", Estimate: time.Second},
		{Func: "gate", After: []string{"kept"}, Estimate: time.Second},
	}})
	if task := <-g.entered; task.Index != 0 {
		t.Fatalf("task %d started first", task.Index)
	}
	for _, index := range []int{1, 4, 0, 0} {
		check(t, c.Job(job.ID()).CancelTask(ctx, index))
	}
	if task := <-g.entered; task.Index != 3 { // in the slot of the one that was stopped
		t.Errorf("task %d started next", task.Index)
	}
	g.open()
	results := must(job.Wait(ctx))
	expectStates(t, results, harrier.Cancelled, harrier.Cancelled, harrier.Skipped, harrier.Succeeded, harrier.Cancelled)
	if results[0].ErrorCode != "task_cancelled" || results[0].Worker == "" || results[1].Attempt != 0 || len(g.entered) > 0 {
		t.Errorf("got %+v, and %d more starts", results, len(g.entered))
	}
	check(t, job.CancelTask(ctx, 3))
	if s := must(job.Status(ctx)); s.State != harrier.Cancelled || s.Counts.Succeeded != 1 {
		t.Errorf("the status is %+v", s)
	}
	expectError(t, job.CancelTask(ctx, 5), harrier.ErrNotFound, "0 to 4")
	expectError(t, job.CancelTask(ctx, -1), harrier.ErrNotFound, "0 to 4")
}

func TestErrorsTellFailedPermanentAndLostApart(t *testing.T) {
	s, g := startScheduler(t), newGate(t, true)
	fails := harrier.DefineBytes("fails", func(_ context.Context, forGood []byte) ([]byte, error) {
		if len(forGood) > 0 {
			return nil, harrier.Permanent(errors.New("never"))
		}
		return nil, errors.New("not now")
	})
	w := startWorker(t, s, harrier.WorkerConfig{Slots: 1, Funcs: []harrier.Handler{g, fails}})
	results := runJob(t, s.Client(), harrier.JobSpec{Tasks: []harrier.TaskSpec{{Func: "noop"}, {Func: "fails"}, {Func: "fails", Input: []byte("!")}}})
	job := submit(t, s.Client(), harrier.JobSpec{OnLost: harrier.FailLost, Tasks: []harrier.TaskSpec{{Func: "gate"}}})
	<-g.entered
	_ = w.Shutdown(ended())
	for i, r := range append(results, must(job.Wait(bounded(t)))...) {
		if err := r.Err(); (err == nil) != (i == 0) || errors.Is(err, harrier.ErrPermanent) != (i == 2) || errors.Is(err, harrier.ErrTaskLost) != (i == 3) {
			t.Errorf("result %d has the error %v", i, err)
		}
	}
}
