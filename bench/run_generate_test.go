package bench

import (
	"cmp"
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const ms = time.Millisecond

var noop = []byte(`{"tasks": [{"func": "noop"}]}`)

// oneSlot is a cluster in fake time: a millisecond away, with one slot in which a job takes 100 ms.
type oneSlot struct {
	slot   chan struct{}
	slots  int                       // if it has more
	takes  func(n int) time.Duration // in place of 100 ms
	refuse func(n int) error
	lost   error
}

func (c *oneSlot) run(ctx, _ context.Context, n int, _ *request, each func(*job.Result) bool) error {
	if c.refuse != nil && c.refuse(n) != nil {
		return c.refuse(n)
	}
	time.Sleep(ms)
	accepted := time.Now()
	c.slot <- struct{}{}
	defer func() { <-c.slot }()
	queued := time.Since(accepted)
	takes := 100 * ms
	if c.takes != nil {
		takes = c.takes(n)
	}
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		return ctx.Err()
	}
	each(&job.Result{State: job.Succeeded, Queued: queued, Ran: takes})
	return nil
}

func (c *oneSlot) use(context.Context) (busy, slots int, err error) { return len(c.slot), 1, c.lost }
func (c *oneSlot) close()                                           {}

// inFakeTime interrupts the run after the given time.
func inFakeTime(t *testing.T, c *oneSlot, cfg RunConfig, interrupt time.Duration) (r *Report, err error) {
	synctest.Test(t, func(t *testing.T) {
		if c.slot = make(chan struct{}, max(1, c.slots)); cfg.Mix == nil {
			cfg.Job = noop
		}
		test, refused := newLoadTest(nil, cfg)
		if refused != nil {
			t.Fatal(refused)
		}
		test.cluster = c
		ctx, cancel := context.WithTimeout(t.Context(), interrupt)
		defer cancel()
		r, err = test.generate(ctx)
		err = cmp.Or(err, test.records.finish(r))
	})
	return r, err
}

func within(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if math.Abs(got-want) > want*share {
		t.Errorf("%s is %v, not %v", what, got, want)
	}
}

func TestOpenLoopKeepsSendingToASlowCluster(t *testing.T) {
	// Job n is due at 50n ms, and ends at 100n + 101 ms.
	r, err := inFakeTime(t, &oneSlot{}, RunConfig{Rate: 20, Fixed: true, For: 5 * time.Second, Warmup: time.Second}, time.Hour)
	if err != nil || r.Live.Sent != 100 || r.All.Jobs != 80 || r.Live.Behind {
		t.Fatalf("%v: %+v, %+v", err, r.All, r.Live)
	}
	within(t, "the mean", r.All.Mean, 0.05*59.5+0.101, 1e-9)
	within(t, "p99.9", r.All.P999, 0.05*99+0.101, 1e-3)
	within(t, "scheduling", r.Live.Scheduling.Mean, 0.001, 1e-9)
	within(t, "queueing", r.Live.Queueing.Mean, 0.05*59.5, 1e-9)
	within(t, "running", r.Live.Running.P50, 0.1, 1e-3)
	if s := r.Live.Samples[6]; s.At != 7 || s.Sent != 0 || s.Succeeded != 10 || s.InFlight != 31 || s.Busy != 1 || s.Slots != 1 {
		t.Errorf("the seventh second is %+v", s)
	}
	if all := r.Timeline(); len(all) != 10 || all[9].Use != 1 {
		t.Errorf("the timeline is %+v", all)
	}
}

func TestClosedLoopWaitsForEachAnswer(t *testing.T) {
	r, _ := inFakeTime(t, &oneSlot{}, RunConfig{ClosedLoop: 3, Jobs: 300}, time.Hour)
	within(t, "p50", r.All.P50, 0.3, 1e-3)
	within(t, "the throughput", r.Live.Throughput, 10, 1e-3)
	within(t, "the jobs", float64(r.All.Jobs), 300, 0)
}

func TestPoissonArrivalsHaveTheirRateAndMakeAQueue(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends many jobs, which is slow under the race detector")
	}
	r, _ := inFakeTime(t, &oneSlot{}, RunConfig{Rate: 5, For: 2000 * time.Second, Seed: 1}, time.Hour)
	within(t, "the jobs", float64(r.All.Jobs), 10_000, 0.05)
	within(t, "the wait of an M/D/1 queue at half load", r.Live.Queueing.Mean, 0.05, 0.15)
}

func TestALateJobCountsFromWhenItWasDue(t *testing.T) {
	run := new(track)
	sum := newRecorder(run)
	sum.ended(run, &record{Outcome: succeeded, Due: 10 * ms, Sent: 60 * ms, Ended: 70 * ms})
	if r := sum.report(); r.All.Mean != 0.06 || r.Live.Lag.Mean != 0.05 || !r.Live.Behind {
		t.Errorf("%+v, %+v", r.All, r.Live)
	}
}

func TestFailuresAndRejectionsAreCountedApart(t *testing.T) {
	c := &oneSlot{refuse: func(n int) error { return []error{nil, job.Overloaded, job.Overloaded, job.JobLost}[n%4] }}
	r, err := inFakeTime(t, c, RunConfig{Rate: 1, Fixed: true, Jobs: 8}, time.Hour)
	if err != nil || r.All.Jobs != 2 || r.Rejected != 4 || r.Failed != 2 || r.Live.Passed || r.Live.FirstError != "overloaded" {
		t.Errorf("%v: %+v, %+v", err, r, r.Live)
	}
}

func TestAnEarlyEndKeepsWhatWasMeasured(t *testing.T) {
	r, err := inFakeTime(t, &oneSlot{}, RunConfig{ClosedLoop: 2, For: time.Hour}, 550*ms)
	if !errors.Is(err, context.DeadlineExceeded) || r.All.Jobs != 5 || r.Live.Cancelled != 2 || r.Failed != 0 {
		t.Errorf("%v: %+v, %+v", err, r, r.Live)
	}
	c := &oneSlot{}
	r, err = inFakeTime(t, c, RunConfig{ClosedLoop: 1, For: time.Hour, Progress: func(Sample) { c.lost = job.Unavailable }}, time.Minute)
	if !errors.Is(err, job.Unavailable) || r.All.Jobs != 108 {
		t.Errorf("with the cluster last reached after a second, %v: %+v", err, r.All)
	}
}

func TestSweepFindsTheHighestRate(t *testing.T) {
	for _, c := range []struct{ start, limit, want float64 }{{10, 730, 730}, {5000, 730, 730}, {10, 0, 0}, {5e6, math.Inf(1), maxRate}} {
		r, err := sweep(c.start, func(rate float64) (*Report, error) {
			return &Report{Live: &Live{Rate: rate, Passed: rate <= c.limit}}, nil
		})
		if err != nil || r.Live.Passed != (c.want > 0) || len(r.Live.Sweep) < 2 || len(r.Live.Sweep) > 12 {
			t.Errorf("%+v: %v, %+v", c, err, r.Live)
		} else if c.want > 0 {
			within(t, "the rate", r.Live.Rate, c.want, 0.05)
		}
	}
}
