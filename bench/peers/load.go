package main

import (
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
)

// arrivals is the same on both sides. Five lengths of a round hold 500 jobs at a length of 2 s.
func arrivals(length time.Duration) (due []time.Duration) {
	rng, gap := rand.New(rand.NewPCG(1, 1)), float64(loadTasks*loadTask)/(loadShare*workers*loadSlots)
	for at := time.Duration(0); at < 5*length; at += time.Duration(gap * rng.ExpFloat64()) {
		due = append(due, at)
	}
	return due
}

func medianAndTail(millis []float64) []float64 {
	return []float64{quantile(millis, 0.5), quantile(millis, 0.95)}
}

// underLoad times each job from when it was due, so a late submission counts against the cluster.
func underLoad(l *lab) ([]float64, error) {
	c, err := startScheduler(l)
	if err != nil {
		return nil, err
	}
	defer c.close()
	if err := c.addWorkers(workers, loadSlots); err != nil {
		return nil, err
	}
	due, spec := arrivals(l.length), sleeps(loadTasks, loadTask)
	spec.Name = "load"
	millis, start := make([]float64, len(due)), time.Now()
	var jobs errgroup.Group
	for i := 0; i < len(due) && l.pause(due[i]-time.Since(start)) == nil; i++ {
		jobs.Go(func() error {
			err := c.run(spec)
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
	for _, due := range arrivals(l.length) {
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
