package main

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier"
)

// signalledRun sends a signal to a worker, some time into a job, and returns the job's results.
func signalledRun(l *lab, spec harrier.JobSpec, at time.Duration, signal syscall.Signal) (results []harrier.Result, took time.Duration, err error) {
	c, err := startHarrier(l, "--reserve", "0")
	if err != nil {
		return nil, 0, err
	}
	defer c.close()
	start := time.Now()
	job, err := c.client.Submit(l.ctx, spec)
	if err == nil {
		err = errors.Join(l.pause(at), l.daemons[1].Process.Signal(signal))
	}
	if err == nil {
		results, err = job.Wait(l.ctx)
	}
	took, repeated := time.Since(start), false
	for _, r := range results {
		if repeated = repeated || r.Attempt > 1; r.State != harrier.Succeeded {
			err = fmt.Errorf("task %d ended %v: %s", r.Index, r.State, r.Error)
		}
	}
	if err == nil && !repeated {
		err = errors.New("the worker had no task")
	}
	return results, took, err
}

func workerKilled(l *lab) ([]float64, error) {
	_, took, err := signalledRun(l, sleeps(64, time.Second), 1500*time.Millisecond, syscall.SIGKILL)
	return []float64{took.Seconds()}, err
}

func workerFrozen(l *lab) ([]float64, error) {
	const at = 300 * time.Millisecond
	results, _, err := signalledRun(l, sleeps(workers*slots, time.Second), at, syscall.SIGSTOP)
	var last time.Duration
	for _, r := range results {
		last = max(last, r.Queued)
	}
	return []float64{(last - at).Seconds()}, err
}

func leaderKilled(l *lab) ([]float64, error) {
	started, err := startDurable(3)(l)
	if err != nil {
		return nil, err
	}
	defer started.close()
	c, spec := started.(*harrierCluster), sleeps(1, 0)
	spec.Durable = true
	job, err := c.client.Submit(l.ctx, spec)
	if err != nil {
		return nil, err
	}
	status, err := job.Status(l.ctx)
	if err != nil {
		return nil, err
	}
	var leader int
	if _, err := fmt.Sscanf(status.Scheduler, "central-%d", &leader); err != nil {
		return nil, err
	}
	// The third central may still be catching up.
	if err := errors.Join(l.pause(time.Second), l.daemons[leader].Process.Kill()); err != nil {
		return nil, err
	}
	start := time.Now()
	<-l.daemons[leader].exited
	_, err = c.client.Submit(l.ctx, spec)
	return []float64{time.Since(start).Seconds()}, err
}
