package main

import (
	"cmp"
	"context"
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
	workers int
	// These are for the jobs that it prepares.
	durable, estimated bool
	jobName            string
}

// harrierWith is Harrier through the Go client, with these flags for its scheduler.
func harrierWith(flags ...string) system {
	return func(l *lab) (cluster, error) { return startHarrier(l, flags...) }
}

func startHarrier(l *lab, schedulerFlags ...string) (*harrierCluster, error) {
	c, err := startScheduler(l, schedulerFlags...)
	if err != nil {
		return nil, err
	}
	if err := c.addWorkers(workers, l.slots); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func startScheduler(l *lab, flags ...string) (*harrierCluster, error) {
	addr, err := l.start(harrierReady, l.program("scheduler"), slices.Concat(flags, l.tlsFlags(), []string{"--listen", "127.0.0.1:0"})...)
	if err != nil {
		return nil, err
	}
	client, err := harrier.Dial(l.ctx, harrier.ClientConfig{Addrs: []string{addr}, Token: l.token, TLSDir: l.tlsDir})
	return &harrierCluster{lab: l, client: client, addr: addr}, err
}

func (l *lab) tlsFlags() []string {
	if l.tlsDir == "" {
		return nil
	}
	return []string{"--tls-dir", l.tlsDir}
}

// addWorkers returns once the scheduler has linked to them. Env is pairs like KEY=value.
func (c *harrierCluster) addWorkers(count, slots int, env ...string) error {
	for range count {
		args := append(slices.Clip(env), c.program("worker"), "--join", c.addr, "--slots", strconv.Itoa(slots))
		if _, err := c.start(harrierReady, "env", append(args, c.tlsFlags()...)...); err != nil {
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
func startDurable(centrals int) system {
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

func (c *harrierCluster) prepare(j job) (runner, error) {
	spec := harrier.JobSpec{Tasks: slices.Repeat([]harrier.TaskSpec{{Func: "noop"}}, j.tasks)}
	switch {
	case j.sleep > 0:
		spec = sleeps(j.tasks, j.sleep)
	case j.program != "":
		spec.Tasks = slices.Repeat([]harrier.TaskSpec{{Command: []string{j.program, argument}}}, j.tasks)
	}
	if spec.Name, spec.Durable = c.jobName, c.durable; c.estimated {
		spec.Estimate = j.sleep
	}
	if j.urgent {
		spec.Priority = 1
	}
	return func(ctx context.Context) error { return c.runUntil(ctx, spec) }, nil
}

func (c *harrierCluster) run(spec harrier.JobSpec) error { return c.runUntil(c.ctx, spec) }

func (c *harrierCluster) runUntil(ctx context.Context, spec harrier.JobSpec) error {
	job, err := c.client.Submit(ctx, spec)
	if err != nil {
		return err
	}
	results, err := job.Wait(ctx)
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

// embedded is a cluster whose scheduler is in this process.
type embedded struct {
	*harrierCluster
	scheduler *harrier.Scheduler
}

func startEmbedded(l *lab) (cluster, error) {
	scheduler, err := harrier.StartScheduler(l.ctx, harrier.SchedulerConfig{Token: l.token})
	if err != nil {
		return nil, err
	}
	c := &embedded{&harrierCluster{lab: l, client: scheduler.Client(), addr: scheduler.Addr()}, scheduler}
	if err := c.addWorkers(workers, l.slots); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *embedded) close() {
	ended, cancel := context.WithCancel(c.ctx)
	cancel()
	_ = c.scheduler.Shutdown(ended) // it only says that it did not wait
}
