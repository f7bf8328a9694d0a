package bench

import (
	"testing"
	"time"
)

func TestASimulatedTimelineAddsUpToTheWork(t *testing.T) {
	w, err := Synthetic(SyntheticConfig{Jobs: 200, Tasks: 5, Duration: time.Second, Load: 0.7, Slots: 20})
	if err != nil {
		t.Fatal(err)
	}
	for _, policy := range []string{"harrier", "batch"} {
		r, err := Simulate(t.Context(), w, SimConfig{Workers: 10, Slots: 2, Policy: policy})
		if err != nil {
			t.Fatal(err)
		}
		work, timeline := 0.0, r.Timeline()
		for _, s := range timeline {
			if work += s.Use * 20 * timeline[0].At; s.Use > 1+1e-9 || s.P99 != 0 && s.P99 < 1 {
				t.Errorf("%s: %+v", policy, s)
			}
		}
		within(t, policy+"'s work", work, 1000, 1e-9)
	}
}
