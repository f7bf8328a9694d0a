package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

func bothWays(t *testing.T, test func(t *testing.T, cfg RunConfig, observer *client.Client)) {
	for _, http := range []bool{false, true} {
		t.Run(fmt.Sprint("http=", http), func(t *testing.T) {
			t.Parallel()
			own := RunConfig{Workers: 2, Schedulers: 2}
			stop, err := startCluster(t.Context(), &own)
			defer stop()
			if err != nil {
				t.Fatal(err)
			}
			observer, err := client.Dial(t.Context(), client.Config{Addrs: own.Addrs, Token: own.Token})
			if err != nil {
				t.Fatal(err)
			}
			defer observer.Close()
			test(t, RunConfig{Addrs: own.Addrs, Token: own.Token, HTTP: http}, observer)
		})
	}
}

func TestRunReplaysAWorkloadScaled(t *testing.T) {
	w := &Workload{jobs: []workload.Job{
		{Tasks: []time.Duration{time.Second, time.Second}, Tenant: "web"},
		{Due: time.Second, Tasks: []time.Duration{10 * time.Second, 10 * time.Second}, After: [][]int{nil, {0}}},
	}}
	bothWays(t, func(t *testing.T, cfg RunConfig, _ *client.Client) {
		cfg.Speedup, cfg.Cutoff, cfg.Assert = 1000, 5*ms, []string{"long.mean>=20ms", "running.mean>=5ms"}
		r, err := Run(t.Context(), w, cfg)
		if err != nil || !r.Live.Passed || r.Short.Jobs != 1 || r.Long.IdealMean != 0.02 || r.Tasks != 4 || r.Live.Slots != 2 {
			t.Errorf("%v: %+v", err, r)
		}
	})
}

func TestRunTellsFailuresFromMistakes(t *testing.T) {
	bothWays(t, func(t *testing.T, cfg RunConfig, _ *client.Client) {
		cfg.ClosedLoop, cfg.Jobs, cfg.Job = 2, 5, []byte(`{"tasks": [{"func": "noop"}, {"func": "sleep", "input": "soon"}]}`)
		r, err := Run(t.Context(), nil, cfg)
		if err != nil || r.Failed != 5 || r.All.Jobs != 0 || !strings.Contains(r.Live.FirstError, "task 1 did not succeed: input:") {
			t.Errorf("%v: %+v", err, r)
		}
		cfg.Job = []byte(`{"tasks": [{"func": "absent"}]}`)
		if _, err := Run(t.Context(), nil, cfg); !errors.Is(err, job.Unschedulable) {
			t.Errorf("a function that no worker has gave %v", err)
		}
		cfg.Token = strings.Repeat("wrong", 8)
		if _, err := Run(t.Context(), nil, cfg); !errors.Is(err, job.Unauthorized) {
			t.Errorf("a wrong token gave %v", err)
		}
	})
}

func TestAnInterruptedRunCancelsItsJobs(t *testing.T) {
	bothWays(t, func(t *testing.T, cfg RunConfig, observer *client.Client) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		cfg.ClosedLoop, cfg.Jobs, cfg.Job = 3, 3, []byte(`{"tasks": [{"func": "sleep", "input": "1h"}]}`)
		cfg.Progress = func(s Sample) {
			if s.InFlight == 3 {
				interrupt()
			}
		}
		r, err := Run(ctx, nil, cfg)
		if !errors.Is(err, context.Canceled) || r.Live.Cancelled != 3 || r.Failed != 0 {
			t.Fatalf("%v: %+v", err, r)
		}
		page, err := observer.Jobs(t.Context(), client.JobsQuery{Limit: 10})
		if err != nil || len(page.Jobs) == 0 {
			t.Fatalf("%v: %v", err, page)
		}
		for _, j := range page.Jobs {
			if j.Counts.Pending > 0 || j.State == job.Succeeded {
				t.Errorf("a job was left as %+v", j)
			}
		}
	})
}

func TestAMixKeepsItsLoad(t *testing.T) {
	w, err := Synthetic(SyntheticConfig{Jobs: 20_000, Tasks: 2, Duration: ms, LongFraction: 0.1, LongDuration: time.Second, Load: 0.5, Slots: 10})
	if err != nil {
		t.Fatal(err)
	}
	work, long := 0.0, 0.0
	for _, j := range w.jobs {
		if work += j.Work(); j.Mean() == time.Second {
			long++
		}
	}
	within(t, "the long jobs", long, 2000, 0.1)
	within(t, "the load", work/10/w.jobs[len(w.jobs)-1].Due.Seconds(), 0.5, 0.1)
}
