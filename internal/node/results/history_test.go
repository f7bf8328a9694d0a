package results

import (
	"os"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestSpillOfFormat1(t *testing.T) {
	data, err := os.ReadFile("testdata/spill-1")
	if err != nil {
		t.Fatal(err)
	}
	part, err := decodeSpill(data)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := part.Summary(), (job.Spill{First: 5, End: 7, Lowest: 3, Highest: 8, States: 1<<job.Succeeded | 1<<job.Failed}); got != want {
		t.Errorf("its summary is %+v, not %+v", got, want)
	}
	tasks := []job.TaskStatus{{Result: job.Result{Index: 8, State: job.Unknown}}}
	part.Complete(tasks, true)
	if r := tasks[0].Result; r.ID != "last" || string(r.Output) != "kept" {
		t.Errorf("task 8 has %+v", r)
	}
	data[0]++
	if _, err := decodeSpill(data); err == nil {
		t.Error("a later format is taken for this one")
	}
}
