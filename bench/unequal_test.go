package bench_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestPlansBeatTheNextFreeSlotAndForecastsHold(t *testing.T) {
	if testing.Short() {
		t.Skip("it only simulates, which is slow under the race detector")
	}
	const meanSpeed = 2.5
	for _, load := range []float64{0.3, 0.7} {
		w := generate(t, bench.SyntheticConfig{
			Jobs: 2000, Tasks: 10, Duration: 200 * time.Millisecond, LongFraction: 0.2, LongDuration: time.Minute, Load: load * meanSpeed, Slots: 160, Seed: 1,
		})
		cfg := bench.SimConfig{Workers: 40, Slots: 4, Speeds: []float64{1, 2, 3, 4}, Cutoff: 5 * time.Second, Estimates: "off:0.3", Seed: 1}
		with := simulate(t, w, cfg)
		cfg.Planner = "none"
		without := simulate(t, w, cfg)
		if with.Long.Mean > 0.85*without.Long.Mean || with.Short.Mean > without.Short.Mean || without.Plans > 0 {
			t.Errorf("load %v: long jobs take %v against %v, and short ones %v against %v", load, with.Long.Mean, without.Long.Mean, with.Short.Mean, without.Short.Mean)
		}
		for _, class := range []string{"short", "long"} {
			// Estimates alone are off by 15% in the median, so much less would mean that the forecast has seen the future.
			if f := with.Forecasts[class]; f.Jobs < 300 || f.MedianError >= 0.2 || f.MedianError < 0.1 || math.Abs(f.WithinMargin-0.5) > 0.2 {
				t.Errorf("load %v: the forecasts of %s jobs are %+v", load, class, f)
			}
		}
	}
}

func TestBadUnequalClustersAreRefused(t *testing.T) {
	w := generate(t, bench.SyntheticConfig{Jobs: 1, Tasks: 1, Duration: time.Second, Load: 1, Slots: 1})
	for want, cfg := range map[string]bench.SimConfig{
		"speed: it must be":      {Speeds: []float64{1, math.NaN()}},
		"cost: it must be":       {Costs: []float64{-1}},
		"more of them":           {Speeds: []float64{1, 2, 3}},
		"one for each":           {Speeds: []float64{1, 2}, Costs: []float64{1}},
		`named "best"`:           {Planner: "best"},
		"qos: the weights":       {QoS: harrier.QoS{Cost: -1}},
		"needs a fraction":       {Estimates: "each:1"},
		"model of nodes, speeds": {Speeds: []float64{2}, Policy: "batch"},
	} {
		cfg.Workers = 2
		if _, err := bench.Simulate(t.Context(), w, cfg); !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
