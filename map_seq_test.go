package harrier_test

import (
	"context"
	"iter"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func upTo(limit int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := range limit {
			if !yield(n) {
				return
			}
		}
	}
}

func lastError[T any](outcomes iter.Seq2[T, error]) (last error) {
	for _, err := range outcomes {
		last = err
	}
	return last
}

// oneAndThenBlock yields 1, and ends only with the test.
func oneAndThenBlock(t *testing.T) iter.Seq[int] {
	return func(yield func(int) bool) {
		if yield(1) {
			<-t.Context().Done()
		}
	}
}

func TestMapSeqTakesNoMoreThanItsWindowOfAnEndlessInput(t *testing.T) {
	const window = 8
	var taken atomic.Int64
	ended, yielded := make(chan struct{}), int64(0)
	endless := func(yield func(int) bool) {
		defer close(ended)
		for yield(int(taken.Add(1) - 1)) {
		}
	}
	for r, err := range harrier.MapSeq(bounded(t), startLocal(t, 2, 2, double), double, endless, harrier.WithWindow(window)) {
		if check(t, err); r.Value != 2*r.Index || taken.Load() > yielded+window {
			t.Fatalf("got %+v, with %d taken and %d yielded", r, taken.Load(), yielded)
		}
		if yielded == 0 {
			eventually(t, "the window is full", func() bool { return taken.Load() == window })
		}
		if yielded++; yielded == 500 {
			break
		}
	}
	<-ended
}

func TestLeavingMapSeqStopsItsTasks(t *testing.T) {
	running, stopped := make(chan struct{}), make(chan struct{})
	f := harrier.Define("f", func(ctx context.Context, n int) (int, error) {
		if n == 0 {
			close(running)
			<-ctx.Done()
			close(stopped)
		}
		return n, nil
	})
	for _, err := range harrier.MapSeq(bounded(t), startLocal(t, 1, 2, f), f, upTo(math.MaxInt), harrier.WithWindow(2)) {
		check(t, err)
		<-running
		break
	}
	<-stopped
}

func TestMapSeqEndsThoughItsInputBlocks(t *testing.T) {
	c := startLocal(t, 1, 1, double)
	last := func(ctx context.Context, each func(), options ...harrier.MapOption) (err error) {
		for _, err = range harrier.MapSeq(ctx, c, double, oneAndThenBlock(t), options...) {
			each()
		}
		return err
	}
	ctx, cancel := context.WithCancel(bounded(t))
	expectError(t, last(ctx, cancel), context.Canceled, "")
	err := last(bounded(t), func() {}, harrier.WithJob(harrier.JobSpec{Deadline: 20 * time.Millisecond}))
	expectError(t, err, context.DeadlineExceeded, "the job's deadline")
}

func TestEndlessMapSeqEndsWithItsJob(t *testing.T) {
	jobID := harrier.Define("job", func(ctx context.Context, _ int) (string, error) { return harrier.TaskInfo(ctx).Job, nil })
	ctx, c := bounded(t), startLocal(t, 1, 1, jobID)
	var last error
	for r, err := range harrier.MapSeq(ctx, c, jobID, upTo(math.MaxInt), harrier.WithWindow(4)) {
		if last = err; r.Value != "" {
			check(t, c.Job(r.Value).Cancel(ctx))
		}
	}
	expectError(t, last, context.Canceled, "the job was cancelled")
	last = lastError(harrier.MapSeq(ctx, c, jobID, upTo(math.MaxInt), harrier.WithJob(harrier.JobSpec{Deadline: 10 * time.Millisecond})))
	expectError(t, last, context.DeadlineExceeded, "the job's deadline")
}

func TestMapSeqFinishesTheInputsBeforeABadOne(t *testing.T) {
	same := harrier.Define("same", func(_ context.Context, x float64) (float64, error) { return x, nil })
	c, sum := startLocal(t, 1, 1, same), 0.0
	var last error
	for r, err := range harrier.MapSeq(bounded(t), c, same, slices.Values([]float64{1, 2, math.NaN(), 4})) {
		sum, last = sum+r.Value, err
	}
	if expectError(t, last, harrier.ErrInvalid, "inputs[2]"); sum != 3 {
		t.Errorf("the outcomes add up to %v", sum)
	}
	for words, option := range map[string]harrier.MapOption{
		"Key": harrier.WithJob(harrier.JobSpec{Key: "k"}), "window": harrier.WithWindow(math.MaxInt),
	} {
		last = lastError(harrier.MapSeq(bounded(t), c, same, slices.Values([]float64{1}), option))
		expectError(t, last, harrier.ErrInvalid, words)
	}
}

func TestMapSeqGoesOnInFurtherJobs(t *testing.T) {
	type place struct {
		Input int
		Job   string
	}
	where := harrier.Define("where", func(ctx context.Context, n int) (place, error) { return place{n, harrier.TaskInfo(ctx).Job}, nil })
	c := startLocal(t, 2, 2, where)
	for inputs, wantJobs := range map[int]int{0: 0, 100: 1, 101: 2, 350: 4} {
		seen, jobs := map[int]bool{}, map[string]bool{}
		for r, err := range harrier.MapSeq(bounded(t), c, where, upTo(inputs), harrier.WithInputsPerJob(100), harrier.WithWindow(64)) {
			if check(t, err); r.Value.Input != r.Index || seen[r.Index] {
				t.Fatalf("got %+v", r)
			}
			seen[r.Index], jobs[r.Value.Job] = true, true
		}
		if len(seen) != inputs || len(jobs) != wantJobs {
			t.Errorf("%d inputs gave %d outcomes in %d jobs", inputs, len(seen), len(jobs))
		}
	}
}

func TestMapSeqMovesToAnotherScheduler(t *testing.T) {
	first := startScheduler(t)
	second := startScheduler(t, first.Addr())
	startWorker(t, first, harrier.WorkerConfig{Slots: 2, Funcs: []harrier.Handler{double}})
	c, link := dialThroughProxy(t, first, second.Addr())
	seen := map[int]bool{}
	for r, err := range harrier.MapSeq(bounded(t), c, double, upTo(500), harrier.WithInputsPerJob(200), harrier.WithWindow(16)) {
		if check(t, err); r.Err != nil || r.Value != 2*r.Index || seen[r.Index] {
			t.Fatalf("got %+v", r)
		}
		if seen[r.Index] = true; len(seen) == 250 {
			link.listener.Close()
			link.drop()
		}
	}
	if len(seen) != 500 {
		t.Errorf("%d outcomes for 500 inputs", len(seen))
	}
}
