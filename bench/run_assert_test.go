package bench

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// judged is a run in which web's jobs took from 1 to 993 ms, and 7 of batch's failed.
func judged(t testing.TB, texts ...string) (*Report, error) {
	t.Helper()
	run := &track{heading: heading{Names: []string{"web", "batch", "idle"}}}
	assertions, err := parseAssertions(texts, run.Names)
	if err != nil {
		return nil, err
	}
	sum := newRecorder(run)
	for i := range 1000 {
		if took := time.Duration(i+1) * ms; i < 993 {
			sum.ended(run, &record{Name: "web", Outcome: succeeded, Due: sec - took, Sent: sec - took, Ended: sec})
		} else {
			sum.ended(run, &record{Name: "batch", Outcome: failed, Cause: "task_failed"})
		}
	}
	r := sum.report()
	judge(r, assertions)
	return r, nil
}

func TestAssertions(t *testing.T) {
	for text, held := range map[string]bool{
		"all.p99<980ms": false, "p99 < 0.99s": true, "all.p999>990ms": true, "p95<950ms": true, "p97.5<950ms": false, "max>=993ms": true, "mean<496ms": false,
		"throughput>=993": true, "throughput>993/s": false, "lag.max<=0": true, "web:p50<500ms": true, "web:throughput>900": true,
		"errors<=0.7%": true, "errors<0.7%": false, "errors<0.01": true, "web:errors<=0": true, "batch:errors<100%": false,
		"long.p50<1h": false, "batch:p50<1h": false, "idle:errors<1%": false,
	} {
		r, err := judged(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if a := r.Live.Assertions[0]; a.Held != held || (a.Value == nil) != (strings.HasSuffix(text, "1h") || strings.HasPrefix(text, "idle")) {
			t.Errorf("%s: %+v", text, a)
		}
	}
	for _, text := range []string{
		"", "all.p99", "all<1s", "p100<1s", "all.p99=1s", "all.p99<soon", "throughput>1s", "throughput>NaN",
		"p95<200", "errors<0%", "errors<1", "errors<5", "errors<101%", "errors<NaN", "errors<%", "web.p99<1s", "wob:p99<1s", "web:lag.p99<1s",
	} {
		if _, err := judged(t, text); !errors.Is(err, job.Invalid) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestOnlyAnAssertionOnErrorsLetsJobsFail(t *testing.T) {
	for text, passes := range map[string]bool{"p50<1h": false, "errors<1%": true, "web:errors<1%": false, "batch:errors<=100%": true} {
		if r, _ := judged(t, text); r.Live.Passed != passes {
			t.Errorf("%s: %+v", text, r.Live)
		}
	}
}

func FuzzAssertion(f *testing.F) {
	for _, seed := range []string{"web:p99.9<=1s", "errors<1%", "throughput>5/s", "queueing.mean>0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := judged(t, text); err != nil && !errors.Is(err, job.Invalid) || err == nil && r.Live.Assertions[0].Unit == "" {
			t.Errorf("got %v", err)
		}
	})
}

func TestStoppingEarly(t *testing.T) {
	refusing := func(which func(n int) bool) *oneSlot {
		return &oneSlot{slots: 1000, refuse: func(n int) error { return map[bool]error{true: job.Overloaded}[which(n)] }}
	}
	slowFewFailures := refusing(func(n int) bool { return n%25 == 0 })
	slowFewFailures.takes = func(int) time.Duration { return 5 * sec }
	for name, c := range map[string]struct {
		cluster *oneSlot
		assert  []string
		stopsBy float64 // seconds, or 0 if it must pass
	}{
		"an outage":                        {refusing(func(n int) bool { return n >= 250 }), []string{"errors<1%"}, 6},
		"bad luck at the start":            {refusing(func(n int) bool { return n < 3 }), []string{"errors<1%"}, 0},
		"errors that come back first":      {slowFewFailures, []string{"errors<5%"}, 0},
		"an error that nothing allows":     {refusing(func(n int) bool { return n == 120 }), nil, 3},
		"a growing queue":                  {&oneSlot{}, []string{"p99<500ms"}, 2},
		"one slow job, against a maximum":  {&oneSlot{slots: 100, takes: func(n int) time.Duration { return sec / time.Duration(n*n+1) }}, []string{"max<600ms"}, 2},
		"one slow job, against percentile": {&oneSlot{slots: 100, takes: func(n int) time.Duration { return sec / time.Duration(n*n+1) }}, []string{"p99<600ms"}, 0},
	} {
		r, err := inFakeTime(t, c.cluster, RunConfig{Rate: 50, Fixed: true, For: 10 * sec, Assert: c.assert, StopEarly: true}, time.Hour)
		if stops := c.stopsBy > 0; err != nil || r.Live.Passed == stops || (r.Live.Stopped != "") != stops || stops && float64(r.Live.Sent) > 50*c.stopsBy+1 {
			t.Errorf("%s: %v: sent %d, stopped %q, %+v", name, err, r.Live.Sent, r.Live.Stopped, r.Live.Assertions)
		}
	}
}

func TestAJobThatTimesOutIsAnErrorAndStaysInTheTail(t *testing.T) {
	cluster := &oneSlot{slots: 100, takes: func(n int) time.Duration { return []time.Duration{ms, ms, ms, time.Hour}[n%4] }}
	limits := []string{"p75<1m", "lag.max<1m", "p90>1s", "p76<1m", "mean<1m"}
	r, err := inFakeTime(t, cluster, RunConfig{Rate: 10, Fixed: true, Jobs: 100, Timeout: 2 * sec, Assert: limits}, time.Minute)
	if err != nil || r.Failed != 25 || r.Live.ErrorRate != 0.25 || r.Live.Failures[0].Cause != "timeout" || r.Live.Running.Jobs != 75 {
		t.Fatalf("%v: %+v", err, r.Live)
	}
	within(t, "p90", r.All.P90, 2, 1e-3)
	within(t, "the throughput", r.Live.Throughput, 75/11.9, 1e-3)
	for i, a := range r.Live.Assertions {
		if a.Held != (i < 3) || a.AtLeast != (i >= 2) {
			t.Errorf("%+v", a)
		}
	}
}

func TestLosingTheWorkersShowsAsErrors(t *testing.T) {
	cluster := &oneSlot{slots: 100, refuse: func(n int) error { return map[bool]error{true: job.Unschedulable}[n >= 10] }}
	r, err := inFakeTime(t, cluster, RunConfig{Rate: 5, Fixed: true, For: 8 * sec, Assert: []string{"errors<1%"}}, time.Minute)
	if err != nil || r.Live.Passed || r.Live.ErrorRate != 0.75 {
		t.Fatalf("%v: %+v", err, r.Live)
	}
	within(t, "the throughput", r.Live.Throughput, 10.0/8, 1e-3)
}
