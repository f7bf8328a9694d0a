package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"syscall"
	"time"
)

// bound is how long a job is awaited after a worker's death: three times what it needs.
const bound = 15 * time.Second

var workerKilled = workload{
	name: "worker-killed", rounds: 2, details: []string{"the job ends after, s", "tasks with no result by then"},
	sides: []side{
		{name: "Harrier", measure: on(harrierWith(), killWorker)},
		{name: "NATS", measure: on(startNATS, killWorker), rounds: 1},
		{name: "asynq", measure: on(startAsynq, killWorker), rounds: 1},
	},
}

var workerFrozen = workload{
	name: "worker-frozen", rounds: 2, details: []string{"its tasks start elsewhere after, s"},
	sides: []side{{name: "Harrier", measure: freezeWorker}},
}

var leaderKilled = workload{
	name: "leader-killed", rounds: 3, details: []string{"a durable job is accepted again after, s"},
	sides: []side{{name: "Harrier", measure: killLeader}},
}

func killWorker(l *lab, c cluster) ([]float64, error) {
	ctx, cancel := context.WithTimeout(l.ctx, bound)
	defer cancel()
	victim, killed := l.daemons[1], make(chan error, 1)
	go func() { killed <- errors.Join(l.pause(1500*time.Millisecond), victim.Process.Kill()) }()
	took, err := timed(ctx, c, job{tasks: 64, sleep: time.Second})
	if left, ok := errors.AsType[unfinished](err); ok {
		return []float64{math.Inf(1), float64(left)}, <-killed
	}
	return []float64{took, 0}, errors.Join(err, <-killed)
}

func freezeWorker(l *lab) ([]float64, error) {
	const at = 300 * time.Millisecond
	c, err := startHarrier(l)
	if err != nil {
		return nil, err
	}
	defer c.close()
	job, err := c.client.Submit(l.ctx, sleeps(workers*slots, time.Second))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(l.pause(at), l.daemons[1].Process.Signal(syscall.SIGSTOP)); err != nil {
		return nil, err
	}
	results, err := job.Wait(l.ctx)
	var last time.Duration
	for _, r := range results {
		if err = cmp.Or(err, r.Err()); r.Attempt > 1 {
			last = max(last, r.Queued)
		}
	}
	if err == nil && last == 0 {
		err = errors.New("the worker had no task")
	}
	return []float64{(last - at).Seconds()}, err
}

func killLeader(l *lab) ([]float64, error) {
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
