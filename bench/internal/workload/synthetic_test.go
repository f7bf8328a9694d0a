package workload

import (
	"math"
	"testing"
	"time"
)

func generate(t *testing.T) []Job {
	t.Helper()
	jobs, err := Synthetic{Jobs: 20000, Tasks: 3, Duration: time.Second, Exponential: true, Load: 0.8, Slots: 50, Seed: 1}.Generate()
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

func TestSyntheticBringsItsLoad(t *testing.T) {
	jobs := generate(t)
	var work, overMean float64
	for _, j := range jobs {
		work += j.Work()
		if j.Tasks[0] != j.Tasks[2] {
			t.Fatalf("the tasks of one job differ: %v", j.Tasks)
		}
		if j.Tasks[0] > time.Second {
			overMean++
		}
	}
	if load := work / 50 / jobs[len(jobs)-1].Due.Seconds(); math.Abs(load-0.8) > 0.03 {
		t.Errorf("the load is %.3f, want 0.8", load)
	}
	if share := overMean / float64(len(jobs)); math.Abs(share-1/math.E) > 0.02 {
		t.Errorf("%.3f of the jobs are over the mean, want 1/e", share)
	}
}

func TestEstimatesStayWithinTheirFactor(t *testing.T) {
	jobs := generate(t)
	for mode, want := range map[string][2]float64{"exact": {1, 1}, "none": {0, 0}, "noisy:4": {0.25, 4}} {
		estimates, err := Estimates(jobs, mode, 1)
		if err != nil {
			t.Fatal(err)
		}
		low, high := math.Inf(1), 0.0
		for i, estimate := range estimates {
			ratio := float64(estimate) / float64(jobs[i].Mean())
			low, high = min(low, ratio), max(high, ratio)
		}
		if math.Abs(low-want[0]) > 0.01 || math.Abs(high-want[1]) > 0.01 {
			t.Errorf("%s: estimates are %.3f to %.3f times the truth, want %v", mode, low, high, want)
		}
	}
}
