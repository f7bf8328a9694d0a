package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const wholeRecords, killedRecords = "testdata/records-1/whole.jsonl", "testdata/records-1/killed.jsonl.gz"

func contents(t testing.TB, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func mergeText(t *testing.T, text []byte) (*Report, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "records")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return Merge(t.Context(), []string{path}, MergeConfig{})
}

// The files are of two generators that loaded one cluster, 0.28 s apart. The second was killed in its third second.
func TestRecordsOfVersion1(t *testing.T) {
	r, err := Merge(t.Context(), []string{"testdata/records-1"}, MergeConfig{Assert: []string{"errors<20%", "web:max<40ms"}})
	if err != nil {
		t.Fatal(err)
	}
	l := r.Live
	if l.Generators != 2 || l.Sent != 43 || r.Failed != 6 || r.All.Jobs != 34 || l.Mix[0].Sent != 35 || l.Mix[1].Failed != 6 || l.Stages[0].Sent != 12 {
		t.Errorf("%+v", l)
	}
	if len(l.Samples) != 3 || l.Samples[0].Sent != 9+3 || l.Samples[1].Succeeded != 6+10 || l.Samples[2].Sent != 13 {
		t.Errorf("the seconds are %+v", l.Samples)
	}
	if l.Passed || !l.Assertions[0].Held || !l.Assertions[1].Held || !strings.HasPrefix(l.Stopped, killedRecords) || l.Warnings != nil {
		t.Errorf("%+v", l)
	}
	within(t, "the mean", r.All.Mean, 0.041390343205882356, 1e-9)
	within(t, "the longest", r.All.Max, 0.61713784, 1e-3)
}

func TestRecordsGiveTheRunsOwnReport(t *testing.T) {
	for _, name := range []string{"run.jsonl", "run.jsonl.gz"} {
		cfg := RunConfig{
			Mix: []NamedJob{{"a", 2, noop}, {"b", 1, noop}}, Stages: []Stage{{3 * sec, 20}, {2 * sec, 0}}, Warmup: sec, Cutoff: sec, Timeout: 900 * ms,
			Assert: []string{"a:p50<1s", "errors<50%"}, Record: filepath.Join(t.TempDir(), name),
		}
		cluster := &oneSlot{refuse: func(n int) error { return map[int]error{3: job.Overloaded, 5: job.JobLost}[n] }}
		live, _ := inFakeTime(t, cluster, cfg, time.Hour)
		merged, err := Merge(t.Context(), []string{cfg.Record}, MergeConfig{})
		if err != nil || len(live.Live.Failures) != 3 {
			t.Fatalf("%v: %+v", err, live.Live)
		}
		merged.Live.Generators = 0
		want, _ := json.Marshal(live)
		if got, _ := json.Marshal(merged); !bytes.Equal(got, want) {
			t.Errorf("the run gave\n%s\nand its records\n%s", want, got)
		}
	}
}

func TestRecordsAreInTheFileWhileTheRunGoesOn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.jsonl.gz")
	var midway []byte
	cfg := RunConfig{ClosedLoop: 1, For: 5 * sec, Record: path, Progress: func(s Sample) {
		if s.At == 3 {
			midway, _ = os.ReadFile(path)
		}
	}}
	if _, err := inFakeTime(t, &oneSlot{}, cfg, time.Hour); err != nil {
		t.Fatal(err)
	}
	if r, err := mergeText(t, midway); err != nil || r.All.Jobs != 29 || !strings.Contains(r.Live.Stopped, "after 3s, when about 1 ") {
		t.Errorf("%v: %+v", err, r)
	}
}

func TestRecordsReadUpToAnyCut(t *testing.T) {
	const pastHeading = 400
	for _, path := range []string{wholeRecords, killedRecords} {
		text, jobs := contents(t, path), 0
		for size := pastHeading; size < len(text)-1; size += len(text) / 23 {
			r, err := mergeText(t, text[:size])
			if err != nil || r.Live.Sent < jobs || r.Live.Stopped == "" {
				t.Fatalf("%d bytes of %s gave %v: %+v", size, path, err, r)
			}
			jobs = r.Live.Sent
		}
		if jobs == 0 {
			t.Errorf("no cut of %s had a job", path)
		}
	}
}

func TestRecordsAsPeopleSaveThem(t *testing.T) {
	text := "\uFEFF" + strings.ReplaceAll(strings.TrimSpace(string(contents(t, wholeRecords))), "\n", "\r\n\r\n{\"later\":1}\r\n")
	if r, err := mergeText(t, []byte(text)); err != nil || r.Live.Sent != 31 || r.Live.Stopped != "" {
		t.Errorf("%v: %+v", err, r)
	}
}

func TestBadRecordsAreRefused(t *testing.T) {
	good := string(contents(t, wholeRecords))
	changed := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for text, want := range map[string]string{
		"": "is empty", "name,time\n": "does not begin", `{"policy":"harrier"}` + "\n": "does not begin", good + good: "another run",
		changed(`records":1`, `records":2`):           "version 2",
		changed(`{"job":`, `{"job"`):                  "line 2: it is not a record",
		changed(`"due_ns":0`, `"due_ns":-1`):          "line 2: the job's times",
		changed(`"succeeded"`, `"fine"`):              "not a job's outcome",
		changed(`"name":"web"`, `"name":"wob"`):       `no job called "wob"`,
		changed(`"for_ns":1000000000`, `"for_ns":-1`): "line 1: stage 1",
	} {
		if _, err := mergeText(t, []byte(text)); !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, which lacks %q", err, want)
		}
	}
	if _, err := Merge(t.Context(), []string{wholeRecords, "testdata/records-1"}, MergeConfig{}); err == nil || !strings.Contains(err.Error(), "count twice") {
		t.Errorf("a file that was given twice gave %v", err)
	}
}

func TestThroughputIsOverTheTimeThatGeneratorsRan(t *testing.T) {
	for apart, want := range map[time.Duration]float64{ms: 200, 5 * sec: 2000.0 / 15, time.Hour: 100} {
		dir := t.TempDir()
		recorded(t, dir, 0, always(10*ms))
		recorded(t, dir, apart, always(10*ms))
		r, err := Merge(t.Context(), []string{dir}, MergeConfig{})
		if err != nil {
			t.Fatal(err)
		}
		within(t, "the throughput", r.Live.Throughput, want, 1e-3)
		if warning := map[bool]string{false: "same seed", true: "did not overlap"}[apart == time.Hour]; !strings.Contains(strings.Join(r.Live.Warnings, ""), warning) {
			t.Errorf("%v apart: %q", apart, r.Live.Warnings)
		}
	}
}

func TestARunThatMeasuresNothingLeavesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.jsonl")
	_, err := inFakeTime(t, &oneSlot{refuse: func(int) error { return job.Unschedulable }}, RunConfig{ClosedLoop: 1, Jobs: 1, Record: path}, time.Hour)
	if _, absent := os.Stat(path); !errors.Is(err, job.Unschedulable) || absent == nil {
		t.Errorf("got %v and %v", err, absent)
	}
}

func TestALongRunKeepsADaysSamples(t *testing.T) {
	sum := newRecorder(new(track))
	for at := range time.Duration(2 * maxSamples) {
		sum.cut((at+1)*sec, Sample{})
	}
	if all := sum.report().Live.Samples; len(all) != maxSamples || all[0].At != maxSamples+1 {
		t.Errorf("%d were kept, from %v s", len(all), all[0].At)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(contents(f, wholeRecords)[:1500])
	f.Add(contents(f, killedRecords))
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := mergeText(t, text)
		if err == nil {
			_, err = json.Marshal(r)
		}
		if err != nil && !errors.Is(err, job.Invalid) {
			t.Error(err)
		}
	})
}
