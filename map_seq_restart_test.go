package harrier_test

import (
	"context"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier"
)

func TestMapSeqWaitsForAWorkerBetweenItsJobs(t *testing.T) {
	jobID := harrier.Define("job", func(ctx context.Context, _ int) (string, error) { return harrier.TaskInfo(ctx).Job, nil })
	ctx, s := bounded(t), startScheduler(t)
	config := harrier.WorkerConfig{Slots: 1, Funcs: []harrier.Handler{jobID}}
	c, only := s.Client(), startWorker(t, s, config)
	secondJob, last := make(chan string, 1), make(chan error, 1)
	go func() {
		var r harrier.Mapped[string]
		var err error
		for r, err = range harrier.MapSeq(ctx, c, jobID, upTo(2), harrier.WithInputsPerJob(1)) {
			if r.Index == 0 && err == nil {
				_ = only.Shutdown(ctx)
				for workers := 1; workers > 0 && ctx.Err() == nil; {
					workers = len(must(c.Workers(t.Context())))
				}
				secondJob <- strings.TrimSuffix(r.Value, "1") + "2"
			}
		}
		last <- err
	}()
	second := c.Job(<-secondJob)
	eventually(t, "the second input is taken or refused", func() bool {
		status, _ := second.Status(ctx)
		return status.Counts.Total > 0 || len(last) > 0
	})
	startWorker(t, s, config)
	check(t, <-last)
}

func TestMapSeqThatKeepsTogetherIsOneJob(t *testing.T) {
	jobID := harrier.Define("job", func(ctx context.Context, _ int) (string, error) { return harrier.TaskInfo(ctx).Job, nil })
	s, jobs := startScheduler(t), map[string]bool{}
	startWorker(t, s, harrier.WorkerConfig{Slots: 1, Funcs: []harrier.Handler{jobID}})
	together := harrier.WithJob(harrier.JobSpec{Together: "worker"})
	for r, err := range harrier.MapSeq(bounded(t), s.Client(), jobID, upTo(3), harrier.WithInputsPerJob(1), together) {
		check(t, err)
		jobs[r.Value] = true
	}
	if len(jobs) != 1 {
		t.Errorf("it made the jobs %v", jobs)
	}
}
