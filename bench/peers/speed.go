package main

import (
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	jobsOutstanding = 8
	jobSize         = 100
	oneTaskCallers  = 64
)

var roundTrips = workload{
	name: "round-trip", rounds: 15, figures: []string{"p50, ms", "p99, ms"},
	sides: []side{
		{name: "Harrier", beside: "NATS", measure: warm(harrierWith(), roundTrip)},
		{name: "NATS", measure: warm(startNATS, roundTrip)},
		{name: "Harrier, scheduler embedded", beside: "NATS", measure: warm(startEmbedded, roundTrip)},
		{name: "a bare relay, four hops", beside: "NATS", measure: warm(startRelay(true), roundTrip), rounds: 5},
		{name: "a bare echo, two hops", beside: "NATS", measure: warm(startRelay(false), roundTrip), rounds: 5},
		{name: "Harrier, HTTP", beside: "NATS", measure: warm(startHTTP, roundTrip), rounds: 5},
		{name: "Harrier, HTTP" + fastClient, beside: "NATS", measure: warm(withFastClient(startHTTP), roundTrip), rounds: 5},
		{name: "a bare relay behind fasthttp", beside: "NATS", measure: warm(startHTTPRelay, roundTrip), rounds: 5},
		{name: "asynq", beside: "NATS", measure: warm(startAsynq, roundTrip), rounds: 3},
		{name: "Harrier, TLS", beside: "NATS, TLS", measure: warm(withTLS(harrierWith()), roundTrip), rounds: 5},
		{name: "NATS, TLS", measure: warm(withTLS(startNATS), roundTrip), rounds: 5},
	},
}

var inHundreds, oneByOne = noopRate(jobsOutstanding, jobSize), noopRate(oneTaskCallers, 1)

var noops = workload{
	name: "no-ops", rounds: 15, figures: []string{"no-ops a second"},
	sides: []side{
		{name: "Harrier", beside: "NATS", measure: warm(harrierWith(), inHundreds)},
		{name: "NATS", measure: warm(startNATS, inHundreds)},
		{name: "Harrier, HTTP", beside: "NATS", measure: warm(startHTTP, inHundreds), rounds: 5},
		{name: "Harrier, HTTP" + fastClient, beside: "NATS", measure: warm(withFastClient(startHTTP), inHundreds), rounds: 5},
		{name: bareServer, beside: "NATS", measure: warm(bareServerFor(jobSize), inHundreds), rounds: 5},
		{name: "asynq", beside: "NATS", measure: warm(startAsynq, inHundreds), rounds: 3},
		{name: "Harrier, TLS", beside: "NATS, TLS", measure: warm(withTLS(harrierWith()), inHundreds), rounds: 5},
		{name: "NATS, TLS", measure: warm(withTLS(startNATS), inHundreds), rounds: 5},
	},
}

var oneTaskJobs = workload{
	name: "one-task-jobs", rounds: 15, figures: []string{"jobs a second"},
	sides: []side{
		{name: "Harrier", beside: "NATS", measure: warm(harrierWith(), oneByOne)},
		{name: "NATS", measure: warm(startNATS, oneByOne)},
		{name: "Harrier, HTTP", beside: "NATS", measure: warm(startHTTP, oneByOne), rounds: 5},
	},
}

var durableNoops = workload{
	name: "durable", rounds: 3, figures: []string{"no-ops a second"},
	sides: []side{
		{name: "Harrier, one central", beside: "asynq", measure: warm(startDurable(1), inHundreds)},
		{name: "asynq", measure: warm(startAsynq, inHundreds)},
		{name: "Harrier, three centrals", beside: "asynq", measure: warm(startDurable(3), inHundreds)},
	},
}

// loop keeps a cluster busy for some time.
type loop func(*lab, cluster, time.Duration) ([]float64, error)

// warm discards a first pass, which fills buffers and pools, and lets a scheduler measure the task.
func warm(start system, measure loop) func(*lab) ([]float64, error) {
	return on(start, func(l *lab, c cluster) ([]float64, error) {
		if _, err := measure(l, c, l.length/4); err != nil {
			return nil, err
		}
		return measure(l, c, l.length)
	})
}

func roundTrip(l *lab, c cluster, length time.Duration) ([]float64, error) {
	run, err := c.prepare(job{tasks: 1})
	if err != nil {
		return nil, err
	}
	var millis []float64
	for end := time.Now().Add(length); len(millis) == 0 || time.Now().Before(end); {
		sent := time.Now()
		if err := run(l.ctx); err != nil {
			return nil, err
		}
		millis = append(millis, time.Since(sent).Seconds()*1e3)
	}
	return []float64{quantile(millis, 0.5), quantile(millis, 0.99)}, nil
}

func noopRate(outstanding, tasks int) loop {
	return func(l *lab, c cluster, length time.Duration) ([]float64, error) {
		var done atomic.Int64
		var callers errgroup.Group
		start := time.Now()
		for range outstanding {
			callers.Go(func() error {
				run, err := c.prepare(job{tasks: tasks})
				for more := true; more && err == nil; more = time.Since(start) < length {
					err = run(l.ctx)
					done.Add(int64(tasks))
				}
				return err
			})
		}
		err := callers.Wait()
		return []float64{float64(done.Load()) / time.Since(start).Seconds()}, err
	}
}
