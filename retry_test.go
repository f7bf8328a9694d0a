package harrier_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func TestARetryTakesUpWhatHasNotSucceeded(t *testing.T) {
	c, ctx, dir := startLocal(t, 1, 2), bounded(t), t.TempDir()
	first := submit(t, c, harrier.JobSpec{Tasks: []harrier.TaskSpec{
		{Command: []string{"true"}},
		{Command: []string{"sh", "-c", "sleep 0.05; test -e mended || sleep 600"}, Dir: dir, Timeout: new(time.Millisecond)},
		{Command: []string{"false"}},
	}})
	expectStates(t, must(first.Wait(ctx)), harrier.Succeeded, harrier.TimedOut, harrier.Failed)
	_, err := first.Retry(ctx, harrier.RetrySpec{Resources: map[string]float64{"gpu": 64}})
	expectError(t, err, harrier.ErrUnschedulable, "gpu")

	check(t, os.WriteFile(filepath.Join(dir, "mended"), nil, 0o600))
	second := must(first.Retry(ctx, harrier.RetrySpec{Timeout: new(time.Hour)}))
	expectStates(t, must(second.Wait(ctx)), harrier.Succeeded, harrier.Failed)
	third := must(first.Retry(ctx, harrier.RetrySpec{Retries: new(2)}))
	if results := must(third.Wait(ctx)); len(results) != 1 || results[0].Attempt != 3 {
		t.Errorf("the second retry gave %+v", results)
	}
	if got := must(second.Status(ctx)); got.RetryOf != first.ID() || got.FirstJob != first.ID() || got.RetriedAs != third.ID() {
		t.Errorf("the first retry is %+v", got)
	}
	if got := must(third.FirstIndexes(ctx)); !slices.Equal(got, []int{2}) {
		t.Errorf("the second retry has the tasks %v", got)
	}
}
