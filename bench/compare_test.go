package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// recorded writes a run of 1,000 jobs, 100 a second, that starts so long after some moment.
func recorded(t *testing.T, dir string, start time.Duration, takes func(n int) time.Duration) string {
	t.Helper()
	id := fmt.Sprint(dir, start)
	path := filepath.Join(dir, fmt.Sprint(start, ".jsonl"))
	w, err := createRecords(path)
	if err != nil {
		t.Fatal(err)
	}
	w.write(recordLine{Version: recordsVersion, Heading: &heading{ID: id, Start: time.Unix(1e9, 0).Add(start), Policy: "cluster", Rate: 100}})
	for n := range 1000 {
		due := time.Duration(n) * 10 * ms
		w.write(recordLine{Job: &record{Outcome: succeeded, Due: due, Sent: due, Ended: due + takes(n), Tasks: 1}})
	}
	if err := w.finish(&Report{Live: &Live{Sent: 1000}}); err != nil {
		t.Fatal(err)
	}
	return path
}

func changeIn(t *testing.T, figure, before, after string) (*Comparison, Change) {
	t.Helper()
	c, err := Compare(t.Context(), []string{before}, []string{after})
	if err != nil {
		t.Fatal(err)
	}
	return c, c.Changes[slices.IndexFunc(c.Changes, func(c Change) bool { return c.Figure == figure })]
}

func always(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }

func TestRepeatsGiveStudentsInterval(t *testing.T) {
	before, after := t.TempDir(), t.TempDir()
	for i := range time.Duration(3) {
		recorded(t, before, i*time.Minute, always((10+i)*ms))
		recorded(t, after, i*time.Minute, always((20+i)*ms))
	}
	recorded(t, after, sec, always(20*ms)) // a second generator of the first run
	c, change := changeIn(t, "mean", before, after)
	if c.RunsBefore != 3 || c.RunsAfter != 3 || change.Verdict != "worse" || len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "as many generators") {
		t.Fatalf("%+v, %+v", c, change)
	}
	within(t, "the change", change.After-change.Before, 0.010, 1e-6)
	within(t, "the noise", *change.Noise, 2.776*0.001*math.Sqrt(2.0/3), 1e-6)
	if _, change := changeIn(t, "p99", after, before); change.Verdict != "better" {
		t.Errorf("%+v", change)
	}
}

func TestARampThatBothRunsHaveIsNoNoise(t *testing.T) {
	ramp := func(extra time.Duration) func(int) time.Duration {
		return func(n int) time.Duration { return time.Duration(n)*ms/10 + extra }
	}
	dir := t.TempDir()
	if _, change := changeIn(t, "mean", recorded(t, dir, 0, ramp(0)), recorded(t, dir, time.Hour, ramp(2*ms))); change.Verdict != "maybe worse" {
		t.Errorf("%+v", change)
	}
}

// Jobs are slow in spells here, as behind a queue. A test that took them as independent would find most of these pairs different.
func TestLikeRunsAreSeldomCalledDifferent(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and other tests run the same goroutines")
	}
	rng, dir, alarms := rand.New(rand.NewPCG(1, 2)), t.TempDir(), 0
	var spell float64
	takes := func(n int) time.Duration {
		if n%50 == 0 {
			spell = rng.ExpFloat64()
		}
		return time.Duration((spell + rng.Float64()) * 1e7)
	}
	const pairs = 20
	for i := range time.Duration(pairs) {
		if _, change := changeIn(t, "mean", recorded(t, dir, 2*i*time.Hour, takes), recorded(t, dir, (2*i+1)*time.Hour, takes)); change.Verdict != "within noise" {
			alarms++
		}
	}
	if alarms > 3 {
		t.Errorf("%d of %d pairs were called different", alarms, pairs)
	}
}

func TestTimeoutsDoNotPassForSpeed(t *testing.T) {
	paths := [2]string{filepath.Join(t.TempDir(), "before.jsonl"), filepath.Join(t.TempDir(), "after.jsonl")}
	for i, timeout := range []time.Duration{0, 500 * ms} {
		cfg := RunConfig{Rate: 20, For: 10 * sec, Timeout: timeout, Record: paths[i]}
		if _, err := inFakeTime(t, &oneSlot{slots: 100, takes: always(600 * ms)}, cfg, time.Hour); err != nil {
			t.Fatal(err)
		}
	}
	for figure, want := range map[string]string{"mean": "cut off by timeouts", "p50": "cut off by timeouts", "errors": "maybe worse"} {
		if _, change := changeIn(t, figure, paths[0], paths[1]); change.Verdict != want {
			t.Errorf("%+v", change)
		}
	}
}
