package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier"
)

var harrierReady = regexp.MustCompile(`ready.*"listen": ?"([^"]+)"`)

type harrierCluster struct {
	*lab
	client  *harrier.Client
	addr    string
	durable bool
	workers int
}

func startHarrier(l *lab, schedulerFlags ...string) (*harrierCluster, error) {
	c, err := startScheduler(l, schedulerFlags...)
	if err != nil {
		return nil, err
	}
	if err := c.addWorkers(workers, slots); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func startScheduler(l *lab, flags ...string) (*harrierCluster, error) {
	addr, err := l.start(harrierReady, l.program("scheduler"), append(flags, "--listen", "127.0.0.1:0")...)
	if err != nil {
		return nil, err
	}
	client, err := harrier.Dial(l.ctx, harrier.ClientConfig{Addrs: []string{addr}, Token: l.token})
	return &harrierCluster{lab: l, client: client, addr: addr}, err
}

// addWorkers returns once the scheduler has linked to them. Env is pairs like KEY=value.
func (c *harrierCluster) addWorkers(count, slots int, env ...string) error {
	for range count {
		args := append(slices.Clip(env), c.program("worker"), "--join", c.addr, "--slots", strconv.Itoa(slots))
		if _, err := c.start(harrierReady, "env", args...); err != nil {
			return err
		}
		c.workers++
	}
	for {
		linked, err := c.client.Workers(c.ctx)
		if len(linked) == c.workers {
			return nil
		}
		if err = cmp.Or(err, c.pause(5*time.Millisecond)); err != nil {
			return fmt.Errorf("waiting for the workers: %w", err)
		}
	}
}

// startDurable names its centrals central-N, where N is their place among the lab's daemons.
func startDurable(centrals int) func(*lab) (cluster, error) {
	return func(l *lab) (cluster, error) {
		dir, err := os.MkdirTemp(l.bin, "data-")
		if err != nil {
			return nil, err
		}
		flags := func() []string {
			name := fmt.Sprint("central-", len(l.daemons))
			return []string{"--central", "--central-peers", strconv.Itoa(centrals), "--name", name, "--data-dir", filepath.Join(dir, name)}
		}
		c, err := startHarrier(l, flags()...)
		if err != nil {
			return nil, err
		}
		for i := 1; i < centrals && err == nil; i++ {
			_, err = l.start(harrierReady, l.program("scheduler"), append(flags(), "--listen", "127.0.0.1:0", "--join", c.addr)...)
		}
		c.durable = true
		return c, err
	}
}

func (c *harrierCluster) close() { c.client.Close() }

func (c *harrierCluster) noops(tasks int) (func() error, error) {
	spec := harrier.JobSpec{Tasks: slices.Repeat([]harrier.TaskSpec{{Func: "noop"}}, tasks), Durable: c.durable}
	return func() error { return c.run(spec) }, nil
}

func (c *harrierCluster) run(spec harrier.JobSpec) error {
	job, err := c.client.Submit(c.ctx, spec)
	if err != nil {
		return err
	}
	results, err := job.Wait(c.ctx)
	if err != nil {
		return err
	}
	if len(results) != len(spec.Tasks) {
		return fmt.Errorf("%d tasks gave %d results", len(spec.Tasks), len(results))
	}
	for i := range results {
		if r := &results[i]; r.State != harrier.Succeeded {
			return fmt.Errorf("task %d ended %v: %s", r.Index, r.State, r.Error)
		}
	}
	return nil
}

func sleeps(tasks int, each time.Duration) harrier.JobSpec {
	return harrier.JobSpec{Tasks: slices.Repeat([]harrier.TaskSpec{{Func: "sleep", Input: fmt.Appendf(nil, "%q", each)}}, tasks)}
}

// behindLong uses a new cluster for each case, so that neither learns from the other.
func behindLong(l *lab) (seconds []float64, err error) {
	for _, estimated := range []bool{true, false} {
		took, err := shortJobBehindLong(l, estimated)
		if err != nil {
			return nil, err
		}
		seconds = append(seconds, took.Seconds())
		l.stopDaemons()
	}
	return seconds, nil
}

func shortJobBehindLong(l *lab, estimated bool) (time.Duration, error) {
	sleeps := func(tasks int, each time.Duration) harrier.JobSpec {
		spec := sleeps(tasks, each)
		if estimated {
			spec.Estimate = each
		}
		return spec
	}
	c, err := startHarrier(l, "--central")
	if err != nil {
		return 0, err
	}
	defer c.close()
	long, err := c.client.Submit(l.ctx, sleeps(32, 5*time.Second))
	if err != nil {
		return 0, err
	}
	if err := l.pause(time.Second); err != nil {
		return 0, err
	}

	// The figure means something only if long tasks fill the cluster, its reserve aside.
	status, err := long.Status(l.ctx)
	if err != nil {
		return 0, err
	}
	if n := status.Counts; n.Running < workers*slots*3/4 || n.Running+n.Pending != n.Total {
		return 0, fmt.Errorf("the long job does not fill the cluster: %+v", n)
	}
	start := time.Now()
	err = c.run(sleeps(10, 50*time.Millisecond))
	return time.Since(start), err
}
