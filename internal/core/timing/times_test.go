package timing

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func begin(estimate time.Duration) Times {
	c := NewClassifier()
	c.Configure(proto.Settings{Cutoff: time.Minute})
	return c.Begin(0, &job.Spec{Estimate: estimate}, nil)
}

func TestFirstTasksToFinishCountOnceTheyAreAQuarter(t *testing.T) {
	for estimate, class := range map[time.Duration]hybrid.Class{0: hybrid.Unproven, 2 * time.Minute: hybrid.Long} {
		times := begin(estimate)
		for running := 20; running > 16; running-- {
			times.Finished(&job.Task{}, time.Second, running)
			if times.Seen() || times.Class() != class {
				t.Fatalf("estimate %v: %v after %d of 20 tasks", estimate, times.Class(), 21-running)
			}
		}
		times.Finished(&job.Task{}, 6*time.Second, 16)
		if !times.Seen() || times.Class() != hybrid.Short || estimate == 0 && times.Mean() != 2*time.Second {
			t.Errorf("estimate %v: %v with a mean of %v after 5 of 20 tasks", estimate, times.Class(), times.Mean())
		}
	}
}

func TestLonePilotCountsAtOnce(t *testing.T) {
	times := begin(0)
	if times.Finished(&job.Task{}, time.Second, 1); times.Class() != hybrid.Short {
		t.Errorf("the job is %v", times.Class())
	}
}

func TestOnlyAJobNearTheCutoffMayOutlastIt(t *testing.T) {
	for estimate, want := range map[time.Duration]time.Duration{
		0: time.Minute, time.Second: time.Minute, 10 * time.Second: 80 * time.Second, 59 * time.Second: 2 * time.Minute,
	} {
		if times := begin(estimate); times.LongAfter() != want {
			t.Errorf("estimate %v: a task turns long after %v, not %v", estimate, times.LongAfter(), want)
		}
	}
}
