package bench_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/job"
)

var policies = []string{"harrier", "sparrow", "hawk", "eagle", "random", "per-task", "batch", "omniscient"}

func read(t testing.TB, path string) *bench.Workload {
	t.Helper()
	w, err := bench.ReadTrace(path)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func generate(t testing.TB, cfg bench.SyntheticConfig) *bench.Workload {
	t.Helper()
	w, err := bench.Synthetic(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func simulate(t testing.TB, w *bench.Workload, cfg bench.SimConfig) *bench.Report {
	t.Helper()
	r, err := bench.Simulate(t.Context(), w, cfg)
	if err != nil {
		t.Fatalf("%+v: %v", cfg, err)
	}
	return r
}

func TestOneSeedGivesOneReport(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates for seconds")
	}
	w := read(t, "testdata/sample.tr")
	for _, policy := range policies {
		cfg := bench.SimConfig{Workers: 50, Slots: 2, Policy: policy, Estimates: "noisy:4", Seed: 1}
		first := simulate(t, w, cfg)
		if !reflect.DeepEqual(first, simulate(t, w, cfg)) {
			t.Errorf("%s: two runs with one seed differ", policy)
		}
		if cfg.Seed++; policy != "omniscient" && reflect.DeepEqual(first, simulate(t, w, cfg)) {
			t.Errorf("%s: the seed changes nothing", policy)
		}
	}
}

// The simulator itself checks the slots and the results; this gives it odd clusters to check.
func TestEveryPolicyFinishes(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and other tests run the same goroutines")
	}
	for seed := range uint64(36) {
		cfg := bench.SimConfig{
			Workers: []int{1, 3, 20}[seed%3], Slots: []int{1, 4}[seed/3%2], Schedulers: []int{1, 4}[seed/6%2],
			Estimates: []string{"exact", "none", "noisy:4"}[seed/12], Seed: seed,
		}
		w := generate(t, bench.SyntheticConfig{
			Jobs: 40, Tasks: 7, Duration: []time.Duration{time.Second, 200 * time.Microsecond, 5 * time.Second}[seed%5%3], Exponential: true,
			Load: 1.1, Slots: cfg.Workers * cfg.Slots, Seed: seed,
		})
		for _, cfg.Policy = range policies {
			r := simulate(t, w, cfg)
			if r.All.Jobs != 40 || r.Short.Jobs+r.Long.Jobs != 40 || r.All.Mean <= r.All.IdealMean {
				t.Errorf("%+v: %d jobs took %v on average, with an ideal of %v", cfg, r.All.Jobs, r.All.Mean, r.All.IdealMean)
			}
		}
	}
}

func TestShortJobsGainFromEachGeneration(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and other tests run the same goroutines")
	}
	w, p90 := read(t, "testdata/sample.tr"), map[string]float64{}
	var ideal float64
	for _, policy := range policies[:4] {
		short := simulate(t, w, bench.SimConfig{Workers: 100, Policy: policy, Cutoff: 5 * time.Second, Seed: 1}).Short
		p90[policy], ideal = short.P90, short.IdealP90
	}
	if ordered := p90["harrier"] < p90["eagle"] && p90["eagle"] < p90["hawk"] && p90["hawk"] < p90["sparrow"]; !ordered || p90["harrier"] > 2*ideal {
		t.Errorf("short jobs' p90 is %v, with an ideal of %v", p90, ideal)
	}
}

// The figures are those of Sparrow's own simulator, at 80% load.
func TestYardsticksMatchSparrow(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates for seconds")
	}
	w := generate(t, bench.SyntheticConfig{Jobs: 10000, Tasks: 100, Duration: 100 * time.Millisecond, Exponential: true, Load: 0.8, Slots: 40000, Seed: 1})
	for policy, want := range map[string]float64{"random": 5.68, "per-task": 2.07, "batch": 1.50, "omniscient": 1.005} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			all := simulate(t, w, bench.SimConfig{Workers: 10000, Slots: 4, Policy: policy, Warmup: 500 * time.Millisecond, Seed: 1}).All
			if got := all.Mean / all.IdealMean; math.Abs(got/want-1) > 0.1 {
				t.Errorf("the mean is %.3f times ideal, want %v within 10%%", got, want)
			}
		})
	}
}

func TestReportOfKnownRun(t *testing.T) {
	w := read(t, "testdata/sample.swf")
	cfg := bench.SimConfig{Workers: 12, Policy: "omniscient", Delay: time.Second / 4}
	// The last job is sent just as the slots of the first one free, so each pays only a round trip.
	r := simulate(t, w, cfg)
	got := []float64{r.Short.P50, r.Short.Mean, r.Short.IdealMean, r.Long.Mean, r.All.P99, r.Cutoff, r.MessagesPerTask}
	if want := []float64{3, 16.75, 16.25, 1200.5, 30.5, 1200, 2}; !reflect.DeepEqual(got, want) || !r.CutoffAuto || r.Skipped != 1 {
		t.Errorf("got %v, want %v, in %+v", got, want, r)
	}

	cfg.Cutoff, cfg.Warmup = 2*time.Second, 10*time.Second
	if r := simulate(t, w, cfg); r.Short.Jobs != 0 || r.Long.Jobs != 2 || r.CutoffAuto {
		t.Errorf("with a cutoff and a warm-up: %+v", r)
	}
}

func TestBadConfigNamesTheField(t *testing.T) {
	w := read(t, "testdata/sample.swf")
	for field, cfg := range map[string]bench.SimConfig{
		"workers":    {},
		"slots":      {Workers: 2, Slots: math.MaxInt},
		"schedulers": {Workers: 2, Schedulers: -1},
		"policy":     {Workers: 2, Policy: "falcon"},
		"reserve":    {Workers: 2, Reserve: new(math.NaN())},
		"estimates":  {Workers: 2, Estimates: "noisy:0.5"},
		"warmup":     {Workers: 2, Warmup: time.Hour},
	} {
		if _, err := bench.Simulate(t.Context(), w, cfg); !errors.Is(err, job.Invalid) || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestSimulateStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, policy := range policies {
		if _, err := bench.Simulate(ctx, read(t, "testdata/sample.swf"), bench.SimConfig{Workers: 2, Policy: policy}); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", policy, err)
		}
	}
}

func TestPublicTraces(t *testing.T) {
	// The ideals of short jobs are from the simulator of Hawk's and Eagle's authors.
	for _, c := range []struct {
		file               string
		cutoff             time.Duration
		jobs, tasks        int
		shortP50, shortP90 float64
	}{
		{"GOOG_subtrace.tr", 1129532 * time.Millisecond, 10000, 312558, 96.4, 405.5},
		{"YH1_sub.tr", 90581100 * time.Microsecond, 2910, 122878, 21.05, 58.2},
		{"NYH_trace90", 1510 * time.Millisecond, 5001, 100350, 0.262, 0.894},
		{file: "NASA-iPSC-1993-3.1-cln.swf.gz", jobs: 18239, tasks: 309953},
	} {
		t.Run(c.file, func(t *testing.T) {
			r := simulate(t, read(t, public(t, c.file)), bench.SimConfig{Workers: 1000, Policy: "omniscient", Cutoff: c.cutoff})
			if r.All.Jobs != c.jobs || r.Tasks != c.tasks {
				t.Errorf("got %d jobs with %d tasks, want %d with %d", r.All.Jobs, r.Tasks, c.jobs, c.tasks)
			}
			if c.cutoff > 0 && (math.Abs(r.Short.IdealP50/c.shortP50-1) > 0.01 || math.Abs(r.Short.IdealP90/c.shortP90-1) > 0.01) {
				t.Errorf("short jobs' ideal is %v / %v, want %v / %v", r.Short.IdealP50, r.Short.IdealP90, c.shortP50, c.shortP90)
			}
		})
	}
}

func BenchmarkSimulate(b *testing.B) {
	w := generate(b, bench.SyntheticConfig{Jobs: 1000, Tasks: 100, Duration: 100 * time.Millisecond, Exponential: true, Load: 0.9, Slots: 4000})
	for _, policy := range policies[:4] {
		b.Run(policy, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				simulate(b, w, bench.SimConfig{Workers: 1000, Slots: 4, Policy: policy})
			}
		})
	}
}

func ExampleSimulate() {
	workload, err := bench.Synthetic(bench.SyntheticConfig{Jobs: 100, Tasks: 10, Duration: 100 * time.Millisecond, Load: 0.1, Slots: 400})
	if err != nil {
		panic(err)
	}
	report, err := bench.Simulate(context.Background(), workload, bench.SimConfig{Workers: 100, Slots: 4})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%d jobs, the median in %.3f s\n", report.All.Jobs, report.All.P50)
	// Output: 100 jobs, the median in 0.101 s
}
