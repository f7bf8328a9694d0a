package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// The loaded cluster gets jobs of ten 100 ms tasks, at random, that fill 80% of its slots.
const (
	loadSlots = 16 // of each worker
	loadTasks = 10
	loadTask  = 100 * time.Millisecond
	loadShare = 0.8
	loadJobs  = 500 // for each second of -length
	oneQueue  = "one ideal queue"
)

var underLoad = workload{
	name: "load", rounds: 3, figures: []string{"p50, ms", "p95, ms"},
	sides: []side{
		{name: "Harrier", beside: oneQueue, measure: loaded(withNames)},
		{name: "Harrier, jobs with no name", beside: oneQueue, measure: loaded(harrierWith())},
		{name: "NATS", beside: oneQueue, measure: loaded(startNATS)},
		{name: "asynq", beside: oneQueue, measure: loaded(startAsynq)},
		{name: oneQueue, measure: idealQueue},
	},
}

var behindLong = workload{
	name: "behind-long", rounds: 3, details: []string{"the short job takes, s"},
	sides: []side{
		{name: "Harrier, with estimates", measure: shortBehindLong(withEstimates)},
		{name: "Harrier, without", measure: shortBehindLong(harrierWith("--central"))},
		{name: "NATS", measure: shortBehindLong(startNATS), rounds: 1},
		{name: "asynq", measure: shortBehindLong(startAsynq), rounds: 1},
	},
}

// arrivals differ between rounds, and are the same for every side of one.
func (s setting) arrivals() []time.Duration {
	rng, gap := rand.New(rand.NewPCG(1, uint64(1+s.round))), float64(loadTasks*loadTask)/(loadShare*workers*loadSlots)
	due := make([]time.Duration, max(1, int(loadJobs*s.length.Seconds())))
	for i := 1; i < len(due); i++ {
		due[i] = due[i-1] + time.Duration(gap*rng.ExpFloat64())
	}
	return due
}

func medianAndTail(millis []float64) []float64 {
	return []float64{quantile(millis, 0.5), quantile(millis, 0.95)}
}

func loaded(start system) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		l.slots = loadSlots
		return on(start, openLoop)(l)
	}
}

// openLoop times each job from when it was due, so a late submission counts against the cluster.
func openLoop(l *lab, c cluster) (_ []float64, err error) {
	due := l.arrivals()
	runners := make([]runner, len(due))
	for i := range runners {
		if runners[i], err = c.prepare(job{tasks: loadTasks, sleep: loadTask}); err != nil {
			return nil, err
		}
	}
	millis, start := make([]float64, len(due)), time.Now()
	var jobs errgroup.Group
	for i := 0; i < len(due) && l.pause(due[i]-time.Since(start)) == nil; i++ {
		jobs.Go(func() error {
			err := runners[i](l.ctx)
			millis[i] = (time.Since(start) - due[i]).Seconds() * 1e3
			return err
		})
	}
	if err := jobs.Wait(); err != nil {
		return nil, err
	}
	return medianAndTail(millis), l.ctx.Err()
}

// idealQueue gives each task, in order of arrival, the slot that is free first.
func idealQueue(l *lab) ([]float64, error) {
	var millis []float64
	free := make([]time.Duration, workers*loadSlots)
	for _, due := range l.arrivals() {
		var end time.Duration
		for range loadTasks {
			first := slices.Index(free, slices.Min(free))
			end = max(free[first], due) + loadTask
			free[first] = end
		}
		millis = append(millis, (end-due).Seconds()*1e3)
	}
	return medianAndTail(millis), nil
}

var (
	withNames     = harrierWhose(func(c *harrierCluster) { c.jobName = "load" })
	withEstimates = harrierWhose(func(c *harrierCluster) { c.estimated = true }, "--central")
)

// harrierWhose is a cluster whose jobs say more about themselves.
func harrierWhose(describeJobs func(*harrierCluster), flags ...string) system {
	return func(l *lab) (cluster, error) {
		c, err := startHarrier(l, flags...)
		if err == nil {
			describeJobs(c)
		}
		return c, err
	}
}

func shortBehindLong(start system) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		l.priorities = true
		return on(start, overtake)(l)
	}
}

func overtake(l *lab, c cluster) ([]float64, error) {
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	long := make(chan error, 1)
	go func() {
		_, err := timed(ctx, c, job{tasks: 32, sleep: 5 * time.Second})
		long <- err
	}()
	select {
	case err := <-long:
		return nil, fmt.Errorf("the long job ended early: %w", err)
	case <-time.After(time.Second):
	}
	// Harrier could do well here by holding long tasks back, so it must show that they fill every slot.
	if ours, ok := c.(*harrierCluster); ok {
		if now, err := ours.client.Capacity(ctx); err != nil || now.Running < now.Slots {
			return nil, cmp.Or(err, fmt.Errorf("the long job does not fill the cluster: %+v", now))
		}
	}
	took, err := timed(ctx, c, job{tasks: 10, sleep: 50 * time.Millisecond, urgent: true})
	return []float64{took}, err
}
