package harrier_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier"
)

func TestJobsAreFoundAcrossSchedulersAndPages(t *testing.T) {
	first := startScheduler(t)
	startWorker(t, first, harrier.WorkerConfig{Slots: 2})
	second := startScheduler(t, first.Addr())
	var want []string
	for i := range 420 {
		spec := calls("noop", 1)
		spec.Name, spec.Tenant, spec.WaitForWorkers = fmt.Sprint("Nightly-", i), []string{"ads", "web"}[i%2], true
		if i%100 == 0 {
			spec.Name = "daily"
		} else if spec.Tenant == "ads" {
			want = append(want, spec.Name)
		}
		submit(t, []*harrier.Scheduler{first, second}[i/2%2].Client(), spec)
	}
	var got []string
	for status, err := range second.Client().Jobs(bounded(t), harrier.JobFilter{Name: "nightLY", Tenant: "ads"}) {
		check(t, err)
		got = append(got, status.Name)
	}
	if slices.Reverse(got); !slices.Equal(got, want) {
		t.Errorf("found %d jobs of %d: %v", len(got), len(want), got)
	}
	var refusal error
	for _, err := range first.Client().Jobs(bounded(t), harrier.JobFilter{States: []harrier.State{harrier.Lost}}) {
		refusal = err
	}
	expectError(t, refusal, harrier.ErrInvalid, "not a job's state")
}
