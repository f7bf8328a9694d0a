package main

import (
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	jobsOutstanding = 8
	jobSize         = 100
)

// cluster is a running system, and a client of it.
type cluster interface {
	// noops prepares a function that runs one job, and fails unless each of its tasks succeeded.
	// That function is for one goroutine.
	noops(tasks int) (func() error, error)
	close()
}

type measurement = func(cluster, time.Duration) ([]float64, error)

func onClusters(measure measurement) []side {
	return []side{
		{"harrier", on(func(l *lab) (cluster, error) { return startHarrier(l) }, measure)},
		{"nats", on(startNATS, measure)},
	}
}

func on(start func(*lab) (cluster, error), measure measurement) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := start(l)
		if err != nil {
			return nil, err
		}
		defer c.close()
		// A first pass fills buffers and pools, and lets the scheduler measure the task.
		if _, err := measure(c, l.length/4); err != nil {
			return nil, err
		}
		return measure(c, l.length)
	}
}

func roundTrip(c cluster, length time.Duration) ([]float64, error) {
	runJob, err := c.noops(1)
	if err != nil {
		return nil, err
	}
	var millis []float64
	for end := time.Now().Add(length); len(millis) == 0 || time.Now().Before(end); {
		sent := time.Now()
		if err := runJob(); err != nil {
			return nil, err
		}
		millis = append(millis, time.Since(sent).Seconds()*1e3)
	}
	return []float64{quantile(millis, 0.5), quantile(millis, 0.99)}, nil
}

func noopRate(c cluster, length time.Duration) ([]float64, error) {
	var done atomic.Int64
	var clients errgroup.Group
	start := time.Now()
	for range jobsOutstanding {
		clients.Go(func() error {
			runJob, err := c.noops(jobSize)
			for more := true; more && err == nil; more = time.Since(start) < length {
				err = runJob()
				done.Add(jobSize)
			}
			return err
		})
	}
	err := clients.Wait()
	return []float64{float64(done.Load()) / time.Since(start).Seconds()}, err
}
