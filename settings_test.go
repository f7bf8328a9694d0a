package harrier_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func TestSettingsChangeAndGoBack(t *testing.T) {
	ctx, c := t.Context(), startLocal(t, 1, 4)
	before := must(c.Settings(ctx))
	changed := must(c.ChangeSettings(ctx, harrier.SettingsChange{
		Reserve: new(0.5), Cutoff: new(time.Minute), TenantWeights: map[string]float64{"web": 3}, TenantCaps: map[string]float64{"batch": 0.5, "web": 0},
	}))
	want := harrier.Settings{
		Policy: "harrier", Reserve: new(0.5), Cutoff: time.Minute, TenantWeights: map[string]float64{"web": 3}, TenantCaps: map[string]float64{"batch": 0.5},
	}
	if now := must(c.Settings(ctx)); !reflect.DeepEqual(changed.Settings, want) || !reflect.DeepEqual(now, want) || changed.Saved {
		t.Errorf("the change gives %+v, and then the settings are %+v", changed, now)
	}
	if reserved := must(c.Capacity(ctx)).Reserved; reserved != 2 {
		t.Errorf("%d of 4 slots are reserved", reserved)
	}
	if _, err := c.ChangeSettings(ctx, harrier.SettingsChange{TenantWeights: map[string]float64{"web": 0}}); !errors.Is(err, harrier.ErrInvalid) {
		t.Errorf("a weight of 0: %v", err)
	}
	back := must(c.ChangeSettings(ctx, harrier.SettingsChange{
		UnsetReserve: true, Cutoff: new(before.Cutoff), UnsetTenantWeights: []string{"web"}, UnsetTenantCaps: []string{"batch"},
	}))
	if !reflect.DeepEqual(back.Settings, before) {
		t.Errorf("the settings were %+v, and are %+v", before, back.Settings)
	}
}

func TestJobsWaitForATimeAndForEachOther(t *testing.T) {
	ctx, c, noop := t.Context(), startLocal(t, 1, 1), []harrier.TaskSpec{{Func: "noop"}}
	delayed := submit(t, c, harrier.JobSpec{Delay: time.Hour, Tasks: noop})
	follower := submit(t, c, harrier.JobSpec{After: []string{delayed.ID()}, Tasks: noop})
	if hold := must(delayed.Status(ctx)).Hold; hold == nil || hold.Reason != "delay" || hold.Tasks != 1 {
		t.Errorf("the delayed job waits with %+v", hold)
	}
	if hold := must(follower.Status(ctx)).Hold; hold == nil || !slices.Equal(hold.Jobs, []string{delayed.ID()}) {
		t.Errorf("its follower waits with %+v", hold)
	}

	// The only slot is free for a job whose three attempts have 10 and 20 ms between them.
	retried := submit(t, c, harrier.JobSpec{
		Timeout: time.Millisecond, Retries: 2, RetryDelay: new(10 * time.Millisecond), Tasks: []harrier.TaskSpec{{Func: "sleep", Input: []byte("1h")}},
	})
	if r := must(retried.Wait(ctx))[0]; r.Attempt != 3 || r.Queued < 30*time.Millisecond {
		t.Errorf("attempt %d started after %v", r.Attempt, r.Queued)
	}

	must(0, delayed.Cancel(ctx))
	if r := must(follower.Wait(ctx))[0]; r.State != harrier.Skipped || r.ErrorCode != "after_jobs" || must(follower.Status(ctx)).Hold.Error == "" {
		t.Errorf("the follower of a cancelled job ends with %+v", r)
	}
}
