package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier"
)

// variety measures loads in which no two jobs or tasks are alike, at two sizes that are ten times apart.
func variety() workload {
	w := workload{
		name: "variety", rounds: 5, lasts: time.Minute,
		figures: []string{"time, s", "scheduler's CPU, s", "workers' CPU, s"},
		details: []string{"bystander elsewhere, ms", "bystander among them, ms"},
	}
	memory := func(mebibytes int) map[string]float64 { return map[string]float64{"memory": float64(mebibytes << 20)} }
	for _, load := range []struct {
		name  string
		count int
		jobs  func(count int) []harrier.JobSpec
	}{
		{"plain jobs", 9_900, jobsThat(func(int, *harrier.JobSpec) {})},
		{"jobs, each of its own tenant", 9_900, jobsThat(func(i int, j *harrier.JobSpec) { j.Tenant = strconv.Itoa(i) })},
		{"jobs, each with its own label", 9_900, jobsThat(func(i int, j *harrier.JobSpec) { j.Where = []string{fmt.Sprint("zone!=", i)} })},
		{"jobs, each of its own size", 3_000, jobsThat(func(i int, j *harrier.JobSpec) { j.Resources = memory(i + 1) })},
		{"tasks of one size", 4_000, tasksThat(func(_ int, t *harrier.TaskSpec) { t.Resources = memory(1) })},
		{"tasks of 4,000 sizes", 4_000, tasksThat(func(i int, t *harrier.TaskSpec) { t.Resources = memory(i%4000 + 1) })},
		{"tasks, each of its own size", 400, tasksThat(func(i int, t *harrier.TaskSpec) { t.Resources = memory(i + 1) })},
	} {
		named := func(count int) string { return humanize.Comma(int64(count)) + " " + load.name }
		w.sides = append(w.sides,
			side{name: named(load.count), measure: backlogOf(load.jobs, load.count)},
			side{name: named(10 * load.count), beside: named(load.count), measure: backlogOf(load.jobs, 10*load.count)})
	}
	return w
}

var (
	noop = harrier.TaskSpec{Func: "noop"}
	// busyPool names the two workers that get the load. A third stays idle.
	busyPool = map[string]string{"pool": "loaded"}
)

func jobsThat(vary func(int, *harrier.JobSpec)) func(int) []harrier.JobSpec {
	return func(count int) []harrier.JobSpec {
		jobs := slices.Repeat([]harrier.JobSpec{{Require: busyPool, Tasks: []harrier.TaskSpec{noop}}}, count)
		for i := range jobs {
			vary(i, &jobs[i])
		}
		return jobs
	}
}

func tasksThat(vary func(int, *harrier.TaskSpec)) func(int) []harrier.JobSpec {
	return func(count int) []harrier.JobSpec {
		tasks := slices.Repeat([]harrier.TaskSpec{noop}, count)
		for i := range tasks {
			vary(i, &tasks[i])
		}
		return []harrier.JobSpec{{Require: busyPool, Tasks: tasks}}
	}
}

// backlogOf submits jobs while their slots are taken, so that all wait at once, and then frees the slots.
func backlogOf(jobs func(int) []harrier.JobSpec, count int) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := startScheduler(l)
		if err != nil {
			return nil, err
		}
		defer c.close()
		err = c.addWorkers(2, slots, "HARRIER_WORKER_LABEL=pool=loaded", "HARRIER_WORKER_RESOURCE=memory=1TiB")
		if err = cmp.Or(err, c.addWorkers(1, slots, "HARRIER_WORKER_LABEL=pool=idle")); err != nil {
			return nil, err
		}
		blocker, err := c.fill(busyPool, 2*slots)
		if err != nil {
			return nil, err
		}
		specs := jobs(count)
		elsewhere, among := c.bystander(map[string]string{"pool": "idle"}), func() (float64, error) { return 0, nil }
		used, seconds, err := cpuDuring(l.daemons[:3], func() error {
			waiting, err := c.submitAll(specs)
			if err = cmp.Or(err, blocker.Cancel(l.ctx)); err != nil {
				return err
			}
			among = c.bystander(busyPool)
			return awaitAll(l.ctx, waiting)
		})
		slowestElsewhere, errElsewhere := elsewhere()
		slowestAmong, errAmong := among()
		if err = errors.Join(err, errElsewhere, errAmong); err != nil {
			return nil, err
		}
		return []float64{seconds, used[0], used[1] + used[2], slowestElsewhere, slowestAmong}, nil
	}
}

// fill takes slots until its job is cancelled. It lends none of them.
func (c *harrierCluster) fill(require map[string]string, count int) (*harrier.Job, error) {
	spec := sleeps(count, time.Hour)
	spec.Require, spec.Estimate, spec.Yield = require, 100*time.Millisecond, harrier.YieldNever
	blocker, err := c.client.Submit(c.ctx, spec)
	for err == nil {
		var status harrier.JobStatus
		if status, err = blocker.Status(c.ctx); status.Counts.Running == count {
			break
		}
		err = cmp.Or(err, c.pause(time.Millisecond))
	}
	return blocker, err
}

func (c *harrierCluster) submitAll(specs []harrier.JobSpec) ([]*harrier.Job, error) {
	const callers = 64
	jobs := make([]*harrier.Job, len(specs))
	var submitting errgroup.Group
	for first := range callers {
		submitting.Go(func() (err error) {
			for i := first; i < len(specs) && err == nil; i += callers {
				jobs[i], err = c.client.Submit(c.ctx, specs[i])
			}
			return err
		})
	}
	return jobs, submitting.Wait()
}

func awaitAll(ctx context.Context, jobs []*harrier.Job) error {
	for _, j := range jobs {
		results, err := j.Wait(ctx)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(results, func(r harrier.Result) bool { return r.State != harrier.Succeeded }); i >= 0 {
			return fmt.Errorf("a task ended %v: %s", results[i].State, results[i].Error)
		}
	}
	return nil
}

// bystander runs a no-op now and then, as another tenant and over its own link. Stop gives the
// milliseconds of the slowest.
func (c *harrierCluster) bystander(require map[string]string) (stop func() (float64, error)) {
	var slowest time.Duration
	var running errgroup.Group
	ctx, cancel := context.WithCancel(c.ctx)
	running.Go(func() error {
		client, err := harrier.Dial(c.ctx, harrier.ClientConfig{Addrs: []string{c.addr}, Token: c.token})
		if err != nil {
			return err
		}
		defer client.Close()
		own := &harrierCluster{lab: c.lab, client: client}
		for first := true; err == nil && (first || ctx.Err() == nil); first = false {
			start := time.Now()
			err = own.run(harrier.JobSpec{Tenant: "bystander", Require: require, Tasks: []harrier.TaskSpec{noop}})
			slowest = max(slowest, time.Since(start))
			err = cmp.Or(err, c.pause(10*time.Millisecond))
		}
		return err
	})
	return func() (float64, error) {
		cancel()
		err := running.Wait()
		return slowest.Seconds() * 1000, err
	}
}
