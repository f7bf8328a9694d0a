package backoff

import (
	"math"
	"testing"
	"time"
)

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	series := Doubling{First: 10, Longest: 50}
	var pause time.Duration
	for n, want := range []time.Duration{10, 20, 40, 50, 50} {
		pause = series.After(pause)
		if pause != want || series.Nth(n) != want {
			t.Errorf("pause %d: After gives %d and Nth %d, want %d", n, pause, series.Nth(n), want)
		}
	}
	if got := series.Nth(math.MaxInt); got != series.Longest {
		t.Errorf("after very many failures the pause is %d, want %d", got, series.Longest)
	}
}
