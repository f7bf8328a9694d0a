package bench

import (
	"slices"
	"testing"
	"time"
)

const sec = time.Second

func TestStagesRampTheRate(t *testing.T) {
	stages := []Stage{{2 * sec, 0}, {4 * sec, 100}, {sec, 100}, {0, 20}, {2 * sec, 0}, {sec, 0}}
	r, err := inFakeTime(t, &oneSlot{slots: 100}, RunConfig{Stages: stages, Fixed: true}, time.Hour)
	if err != nil || !r.Live.Passed {
		t.Fatalf("%v: %+v", err, r.Live)
	}
	var sent []int
	for _, p := range r.Live.Stages {
		sent = append(sent, p.Sent)
	}
	if !slices.Equal(sent, []int{0, 200, 100, 20, 0}) || r.Live.Stages[3].Name != "20 to 0/s in 2s" {
		t.Errorf("the stages are %+v", r.Live.Stages)
	}
	// By t seconds into the ramp, 12.5 t² jobs are due.
	for i, want := range []float64{12.5, 37.5, 62.5, 87.5} {
		within(t, "the jobs of a second", float64(r.Live.Samples[2+i].Sent), want, 1.5/want)
	}
	within(t, "the rate asked for", r.Live.Samples[3].Rate, 50, 1e-9)
}

func TestARampGoesOnPastWhatTheClusterCanDo(t *testing.T) {
	r, _ := inFakeTime(t, &oneSlot{}, RunConfig{Rate: 5, Stages: []Stage{{10 * sec, 5}, {0, 20}, {10 * sec, 20}}, Fixed: true}, time.Hour)
	calm, over := r.Live.Stages[0], r.Live.Stages[1]
	if calm.Sent != 50 || over.Sent != 200 || r.Live.Lag.Max != 0 {
		t.Fatalf("%+v", r.Live)
	}
	within(t, "the calm stage's longest", calm.Times.Max, 0.101, 1e-3)
	within(t, "what the cluster kept up with", over.Throughput, 10, 0.02)
	within(t, "the wait of the last job", over.Times.Max, 0.05*199+0.101, 1e-3)
}

func TestPoissonArrivalsFollowARamp(t *testing.T) {
	g := (&loadTest{RunConfig: RunConfig{Stages: []Stage{{100 * sec, 2000}}}, source: new(source)}).newGenerator(1)
	var halves [2]float64
	for _, due := range g.arrivals() {
		halves[min(1, due/(50*sec))]++
	}
	within(t, "the first half", halves[0], 25_000, 0.03)
	within(t, "the second", halves[1], 75_000, 0.03)
}

func TestStagesRampTheCallers(t *testing.T) {
	cluster := &oneSlot{slots: 100, takes: func(int) time.Duration { return 6 * ms }}
	r, _ := inFakeTime(t, cluster, RunConfig{ClosedLoop: 1, Stages: []Stage{{2 * sec, 1}, {0, 0}, {2 * sec, 0}, {2 * sec, 4}, {2 * sec, 0}}}, time.Hour)
	// A caller takes part while any of it is asked for, so a ramp between 0 and 4 has 2.5 on average.
	for i, callers := range []float64{1, 0, 2.5, 2.5} {
		within(t, r.Live.Stages[i].Name, float64(r.Live.Stages[i].Sent), callers*2/0.007, 0.01)
	}
}

func TestAnEarlierEndCutsTheStagesShort(t *testing.T) {
	for _, cfg := range []RunConfig{{For: sec}, {Jobs: 10}} {
		cfg.ClosedLoop, cfg.Stages = 1, []Stage{{time.Hour, 1}, {time.Hour, 50}}
		if r, err := inFakeTime(t, &oneSlot{}, cfg, time.Minute); err != nil || r.Live.Sent != 10 {
			t.Errorf("%v: %+v", err, r.Live)
		}
	}
}

func TestAMixFollowsItsWeights(t *testing.T) {
	m, err := newMix([]NamedJob{{"a", 7, noop}, {"b", 0, noop}, {"c", 2, noop}}, 1)
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]float64{}
	for n := range 100_000 {
		counts[m.draw(n).name]++
		counts[m.draw(n).name+m.draw(n+1).name]++
	}
	for name, want := range map[string]float64{"a": 70_000, "b": 10_000, "c": 20_000, "cc": 4000, "ab": 7000} {
		within(t, name, counts[name], want, 0.05)
	}
}

func TestAQuietEndCountsForTheThroughput(t *testing.T) {
	r, _ := inFakeTime(t, &oneSlot{}, RunConfig{Rate: 0.1, Fixed: true, For: 4 * sec}, time.Hour)
	within(t, "the throughput", r.Live.Throughput, 0.25, 1e-3)
}
