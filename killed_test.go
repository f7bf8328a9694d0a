package harrier_test

import (
	"slices"
	"testing"

	"github.com/harrier-sched/harrier"
)

func TestResultNamesWhatTheCommandLeftRunning(t *testing.T) {
	results := runJob(t, startLocal(t, 1, 1), harrier.JobSpec{Tasks: []harrier.TaskSpec{{Command: []string{"sh", "-c", "sleep 100 >/dev/null 2>&1 &"}}}})
	if r := results[0]; r.State != harrier.Succeeded || !slices.Equal(r.Killed, []string{"sleep"}) {
		t.Errorf("got %+v", r)
	}
}
