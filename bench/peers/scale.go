package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

var million = workload{
	name: "million", rounds: 5, figures: []string{"time, s"}, details: []string{"the scheduler's peak RSS, MB"},
	sides: []side{
		{name: "1,000,000 through Go", beside: "100,000 through Go", measure: on(harrierWith(), largeJob(1_000_000))},
		{name: "100,000 through Go", measure: on(harrierWith(), largeJob(100_000))},
		{name: "1,000,000 over HTTP", beside: "100,000 over HTTP", measure: on(startHTTP, largeJob(1_000_000))},
		{name: "100,000 over HTTP", measure: on(startHTTP, largeJob(100_000))},
	},
}

// largeJob is timed from its submission to its last result.
func largeJob(tasks int) func(*lab, cluster) ([]float64, error) {
	return func(l *lab, c cluster) ([]float64, error) {
		// A cold start would weigh more on the smaller job, and flatter the ratio.
		if _, err := timed(l.ctx, c, job{tasks: 10_000}); err != nil {
			return nil, err
		}
		took, err := timed(l.ctx, c, job{tasks: tasks})
		peak, unread := l.daemons[0].peakMegabytes()
		return []float64{took, peak}, cmp.Or(err, unread)
	}
}

var crowd = workload{
	name: "crowd", rounds: 1, lasts: 3 * time.Minute,
	figures: []string{"µs a task alone", "µs a task in tens"},
	details: []string{"all joined, s", "converged, s later", "idle scheduler, %", "idle worker, %", "the busiest, %", "the scheduler's peak RSS, MB"},
	sides: []side{
		{name: "200 workers", beside: "4 workers", measure: crowdOf(200)},
		{name: "4 workers", measure: crowdOf(4)},
	},
}

// offeredRate is the tasks a second that a crowd is given, whatever its size.
const offeredRate = 2000

func crowdOf(count int) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := startScheduler(l)
		if err != nil {
			return nil, err
		}
		defer c.close()
		start := time.Now()
		if err := c.addWorkers(count, slots); err != nil {
			return nil, err
		}
		joined := time.Since(start)
		if err := c.awaitGossip(1); err != nil {
			return nil, err
		}
		converged := time.Since(start) - joined
		if err := l.pause(3 * l.length); err != nil { // until the links rest
			return nil, err
		}
		idle, seconds, err := cpuDuring(l.daemons, func() error { return l.pause(5 * l.length) })
		if err != nil {
			return nil, err
		}
		var values []float64
		for _, tasks := range []int{1, 10} {
			micros, err := c.schedulerMicros(tasks)
			if err != nil {
				return nil, err
			}
			values = append(values, micros)
		}
		peak, err := l.daemons[0].peakMegabytes()
		percent := 100 / seconds
		return append(values, joined.Seconds(), converged.Seconds(),
			idle[0]*percent, quantile(idle[1:], 0.5)*percent, slices.Max(idle[1:])*percent, peak), err
	}
}

// awaitGossip asks each daemon in turn, until it lists the schedulers and, unless it is a worker, all the workers.
func (c *harrierCluster) awaitGossip(schedulers int) error {
	lists := func(text, role string, count int) bool {
		return strings.Contains(text, fmt.Sprintf("\nharrier_members{role=%q} %d\n", role, count))
	}
	for _, d := range c.daemons {
		for {
			text, err := c.metrics(d.addr)
			if lists(text, "scheduler", schedulers) && (lists(text, "worker", c.workers) || !strings.Contains(text, "\nharrier_jobs_limit ")) {
				break
			}
			if err = cmp.Or(err, c.pause(20*time.Millisecond)); err != nil {
				return fmt.Errorf("waiting for %s to list every member: %w", d.addr, err)
			}
		}
	}
	return nil
}

func (l *lab) metrics(addr string) (string, error) {
	request, err := http.NewRequestWithContext(l.ctx, http.MethodGet, "http://"+addr+"/metrics", nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+l.token)
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", answer.Status, text)
	}
	return string(text), err
}

// schedulerMicros is all the scheduler's CPU time, heartbeats included, for each no-op. The jobs
// have so many tasks, and are sent at even gaps whether or not the last has ended.
func (c *harrierCluster) schedulerMicros(tasks int) (float64, error) {
	run, err := c.prepare(job{tasks: tasks})
	if err != nil {
		return 0, err
	}
	gap := time.Duration(tasks) * time.Second / offeredRate
	offer := func(jobs int) error {
		var sent errgroup.Group
		for i, start := 0, time.Now(); i < jobs && c.pause(time.Duration(i)*gap-time.Since(start)) == nil; i++ {
			sent.Go(func() error { return run(c.ctx) }) // Harrier's runner keeps no state
		}
		return cmp.Or(sent.Wait(), c.ctx.Err())
	}
	jobs := max(1, int(3*c.length/gap))
	if err := offer(jobs / 6); err != nil {
		return 0, err
	}
	used, _, err := cpuDuring(c.daemons[:1], func() error { return offer(jobs) })
	return used[0] * 1e6 / float64(jobs*tasks), err
}
