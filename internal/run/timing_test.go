package run

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestFlagsSetATiming(t *testing.T) {
	j := echoing()
	runWith(t, j, "", "--retry-delay", "0", "--after", "a,b", "--after", "c", "echo", ":::", "x")
	if want := (job.Timing{RetryDelay: new(time.Duration), AfterJobs: []string{"a", "b", "c"}}); !reflect.DeepEqual(j.spec.Times(), want) {
		t.Errorf("the timing is %+v", j.spec.Times())
	}
}

// A submission that fails leaves its id's variable empty. The job that was to follow it must not run.
func TestEmptyAfterIsRefused(t *testing.T) {
	if got := runWith(t, echoing(), "", "--after", "", "echo", ":::", "x"); got.err == nil || !strings.Contains(got.err.Error(), "is not a job's id") {
		t.Errorf("got %v", got.err)
	}
}
