package client

import (
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
)

func TestJobOfAnOpportunisticTaskIsRestartedOnlyIfItSaysSo(t *testing.T) {
	for said, want := range map[string]string{"": job.YieldShare, job.YieldRestart: job.YieldRestart, job.YieldNever: job.YieldNever} {
		spec := job.Spec{Yield: said}
		new(Client).inherit(&spec, nest.Heritage{Depth: 1, Opportunistic: true})
		if spec.Yields() != want || spec.Opportunistic == (said == job.YieldNever) {
			t.Errorf("yield %q gives %+v", said, spec)
		}
	}
}
