package harrier_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func gangOf(size int, script string) harrier.JobSpec {
	return harrier.JobSpec{Gang: true, Tasks: slices.Repeat([]harrier.TaskSpec{{Command: []string{"sh", "-c", script}}}, size)}
}

func TestGangKnowsItsRanksAndHosts(t *testing.T) {
	c := startLocal(t, 3, 1) // one of these slots is the reserve
	results := must(submit(t, c, gangOf(3, `echo $HARRIER_RANK/$HARRIER_SIZE $HARRIER_HOSTS`)).Wait(bounded(t)))
	for rank, r := range results {
		if want := fmt.Sprintf("%d/3 127.0.0.1,127.0.0.1,127.0.0.1\n", rank); string(r.Stdout) != want {
			t.Errorf("got %+v; want %q", r, want)
		}
	}
}

// Each gang's tasks end only once all of them run, so a deadlock or a partial start would hang.
func TestGangsOfTwoThirdsTakeTurns(t *testing.T) {
	var mu sync.Mutex
	arrivals := map[string]*sync.WaitGroup{}
	meet := harrier.Define("meet", func(ctx context.Context, _ struct{}) (int, error) {
		task := harrier.TaskInfo(ctx)
		mu.Lock()
		all := arrivals[task.Job]
		if all == nil {
			all = &sync.WaitGroup{}
			all.Add(len(task.GangHosts))
			arrivals[task.Job] = all
		}
		mu.Unlock()
		all.Done()
		all.Wait()
		return len(task.GangHosts), nil
	})
	first := startScheduler(t)
	second := startScheduler(t, first.Addr())
	for range 3 {
		startWorker(t, first, harrier.WorkerConfig{Slots: 2, Funcs: []harrier.Handler{meet}})
	}
	var jobs []*harrier.Job
	for i := range 20 {
		spec := harrier.JobSpec{Gang: true, WaitForWorkers: true, Tasks: slices.Repeat([]harrier.TaskSpec{{Func: "meet", Input: []byte("{}")}}, 4)}
		jobs = append(jobs, submit(t, []*harrier.Scheduler{first, second}[i%2].Client(), spec))
	}
	for _, j := range jobs {
		expectStates(t, must(j.Wait(bounded(t))), slices.Repeat([]harrier.State{harrier.Succeeded}, 4)...)
	}
}

func TestGangFailsAndIsRetriedAsAWhole(t *testing.T) {
	c, dir := startLocal(t, 2, 2), t.TempDir()
	// The first time, rank 0 succeeds, rank 1 fails after that, and rank 2 would never end.
	spec := gangOf(3, `cd `+dir+`; [ -e failed ] && exit
		case $HARRIER_RANK in 0) touch 0;; 1) until [ -e 0 -a -e 2 ]; do sleep 0.01; done; touch failed; exit 3;; 2) touch 2; sleep 1000;; esac`)
	spec.Retries = 1
	for _, r := range must(submit(t, c, spec).Wait(bounded(t))) {
		if r.State != harrier.Succeeded || r.Attempt != 2 {
			t.Errorf("got %+v; want a success in attempt 2", r)
		}
	}

	results := must(submit(t, c, gangOf(3, `case $HARRIER_RANK in 1) exit 3;; 2) sleep 1000;; esac`)).Wait(bounded(t)))
	expectStates(t, results, harrier.Failed, harrier.Failed, harrier.Failed)
	if results[1].ExitCode != 3 || !strings.Contains(results[2].Error, "rank 1 failed: exit status 3") {
		t.Errorf("got %+v; want the others to blame rank 1", results)
	}
}

func TestGangThatCannotFitIsRefusedOrLetsOthersBy(t *testing.T) {
	c, ctx := startLocal(t, 2, 2), bounded(t)
	_, err := c.Submit(ctx, gangOf(5, "true"))
	expectError(t, err, harrier.ErrUnschedulable, "needs 5 places at once, and the workers that suit it have 4")
	spread := gangOf(3, "true")
	spread.Spread = "worker"
	_, err = c.Submit(ctx, spread)
	expectError(t, err, harrier.ErrUnschedulable, "have 2")
	spread.Speculate = true
	_, err = c.Submit(ctx, spread)
	expectError(t, err, harrier.ErrInvalid, "cannot have speculate")

	tooLarge := gangOf(5, "true")
	tooLarge.WaitForWorkers = true
	submit(t, c, tooLarge)
	lease := must(c.Lease(ctx, harrier.LeaseSpec{Slots: 1}))
	blocked := submit(t, c, gangOf(4, "true"))
	expectStates(t, must(submit(t, c, gangOf(2, "true")).Wait(ctx)), harrier.Succeeded, harrier.Succeeded)
	eventually(t, "the gang blames the lease", func() bool { return strings.Contains(must(blocked.Explain(ctx))[0].Message, "held by leases") })
	check(t, lease.Close())
	expectStates(t, must(blocked.Wait(ctx)), slices.Repeat([]harrier.State{harrier.Succeeded}, 4)...)
}

// The outer gang needs the parent's slot, and gathers the two that the parent's own gang needs.
func TestGangLetsGoForTheJobThatATaskWaitsFor(t *testing.T) {
	var c *harrier.Client
	started, goOn := make(chan struct{}), make(chan struct{})
	c = startLocal(t, 1, 4, harrier.DefineBytes("parent", func(ctx context.Context, _ []byte) ([]byte, error) {
		close(started)
		<-goOn
		_, err := must(c.Submit(ctx, gangOf(2, "true"))).Wait(ctx)
		return nil, err
	}))
	parent := submit(t, c, calls("parent", 1))
	<-started
	outer := submit(t, c, gangOf(4, "true"))
	eventually(t, "it holds the other slots", func() bool { return strings.Contains(must(outer.Explain(bounded(t)))[0].Message, "holds 3 of") })
	close(goOn)
	expectStates(t, must(parent.Wait(bounded(t))), harrier.Succeeded)
	expectStates(t, must(outer.Wait(bounded(t))), slices.Repeat([]harrier.State{harrier.Succeeded}, 4)...)
}

func nextResults(t *testing.T, lease *harrier.Lease, n int) (results []harrier.Result) {
	for r, err := range lease.Results(bounded(t)) {
		check(t, err)
		if results = append(results, r); len(results) == n {
			break
		}
	}
	return results
}

func awaitSlots(t *testing.T, changes iter.Seq2[[]harrier.Slot, error], state harrier.SlotState) (found []int) {
	for slots, err := range changes {
		check(t, err)
		for _, s := range slots {
			if s.State == state {
				found = append(found, s.Number)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

func shell(script string) harrier.TaskSpec {
	return harrier.TaskSpec{Command: []string{"sh", "-c", script}}
}

func TestLeaseRunsTasksInOrderWhereTheyArePlaced(t *testing.T) {
	s, ctx := startScheduler(t), bounded(t)
	workers := map[string]*harrier.Worker{}
	for _, name := range []string{"a", "b"} {
		workers[name] = startWorker(t, s, harrier.WorkerConfig{Name: name, Slots: 2})
	}
	lease := must(s.Client().Lease(ctx, harrier.LeaseSpec{Slots: 2, Spread: "worker", WaitForWorkers: true}))
	defer lease.Close()
	var slots []harrier.Slot
	for slots = range lease.Watch(ctx) {
		break
	}

	blocker := must(lease.Run(ctx, 1, shell("sleep 1000"), shell("echo 1"), shell("echo 2")))
	check(t, lease.CancelTask(ctx, blocker))
	for i, r := range nextResults(t, lease, 3) {
		if r.Index != i || i > 0 && (r.Worker != slots[1].Worker || string(r.Stdout) != fmt.Sprintln(i)) {
			t.Errorf("result %d is %+v; want that task's, from %s", i, r, slots[1].Worker)
		}
	}
	_, err := lease.Run(ctx, 2, shell("true"))
	expectError(t, err, harrier.ErrInvalid, "no slot 2")

	must(lease.Run(ctx, 1, shell("sleep 1000"), shell("true")))
	_ = workers[slots[1].Worker].Shutdown(ended())
	if lost := awaitSlots(t, lease.Watch(ctx), harrier.SlotLost); !slices.Equal(lost, []int{1}) {
		t.Errorf("the slots %v are lost; want 1", lost)
	}
	must(lease.Run(ctx, 1, shell("true")))
	must(lease.Run(ctx, 0, shell("true")))
	expectStates(t, nextResults(t, lease, 4), harrier.Lost, harrier.Lost, harrier.Lost, harrier.Succeeded)

	check(t, s.Client().Job(lease.ID()).Cancel(ctx))
	for _, err := range lease.Watch(ctx) {
		if !errors.Is(err, harrier.ErrNotFound) {
			t.Errorf("got %v; want the end of the lease", err)
		}
	}
}

func TestLeaseIsAskedForWhatOthersWaitFor(t *testing.T) {
	for _, tenant := range []string{"other", ""} {
		t.Run("tenant "+tenant, func(t *testing.T) {
			t.Parallel()
			c, ctx := startLocal(t, 1, 4), bounded(t)
			lease := must(c.Lease(ctx, harrier.LeaseSpec{Slots: 4, Grace: 100 * time.Millisecond}))
			defer lease.Close()
			waiting := gangOf(2, "true")
			waiting.Gang, waiting.Tenant = false, tenant
			expectStates(t, must(submit(t, c, waiting).Wait(ctx)), harrier.Succeeded, harrier.Succeeded)
			if lost := awaitSlots(t, lease.Watch(ctx), harrier.SlotLost); slices.Min(lost) < 2 {
				t.Errorf("the slots %v are lost; want the lease to keep its half", lost)
			}
		})
	}
}
