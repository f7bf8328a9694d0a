package job

import (
	"strings"
	"testing"
	"time"
)

func TestRetryPausesDoubleUpToACeiling(t *testing.T) {
	for _, c := range []struct {
		first    *time.Duration
		failures int
		want     time.Duration
	}{
		{nil, 1, 250 * time.Millisecond}, {nil, 5, 4 * time.Second}, {nil, 1000, 5 * time.Minute},
		{new(time.Duration), 1000, 0}, {new(2 * time.Minute), 3, 5 * time.Minute}, {new(time.Hour), 3, time.Hour},
	} {
		if got := (&Spec{Timing: &Timing{RetryDelay: c.first}}).RetryPause(c.failures); got != c.want {
			t.Errorf("after %d failures the pause is %v, want %v", c.failures, got, c.want)
		}
	}
}

func TestBadTimingIsRefused(t *testing.T) {
	for want, timing := range map[string]Timing{
		"delay: it must be":     {Delay: -1},
		"before the deadline":   {Delay: time.Hour},
		"retry_delay: it must":  {RetryDelay: new(MaxDuration + 1)},
		"after: there are over": {AfterJobs: make([]string, MaxAfterJobs+1)},
		"is there twice":        {AfterJobs: []string{"a", "a"}},
	} {
		if err := (&Spec{Deadline: time.Hour, Timing: &timing}).Validate(); err == nil || !strings.Contains(err.Message, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
