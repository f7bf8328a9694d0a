package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier"
)

type driverFlags struct {
	Workers int    `default:"2" help:"Worker processes to start, unless --addr is given."`
	Addr    string `help:"A scheduler of a running cluster, in which workers of this program do the work."`
	TLSDir  string `help:"The folder with that cluster's ca.crt and token."`
	Midway  string `placeholder:"PROGRAM" help:"Run this, with the phase and the worker, at the first result of each phase. It is for trying out failures."`
}

// drive gives a computation its cluster and its job.
func (f *driverFlags) drive(ctx context.Context, name string, compute func(context.Context, *run) error) error {
	c, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	r, err := startRun(c.ctx, c.client, name)
	if err != nil {
		return err
	}
	defer r.job.Close()
	if f.Midway != "" {
		r.midway = func(phase, worker string) error {
			program := exec.CommandContext(c.ctx, f.Midway, phase, worker)
			program.Stderr = os.Stderr
			return program.Run()
		}
	}
	if err := compute(c.ctx, r); err != nil {
		return cmp.Or(context.Cause(c.ctx), err)
	}
	return nil
}

// cluster is a client, and the scheduler and worker processes that were started for it, if any.
type cluster struct {
	client    *harrier.Client
	scheduler *harrier.Scheduler
	children  map[string]*os.Process // by worker name
	running   sync.WaitGroup
	// ctx ends, with a cause, when there is no hope of going on.
	ctx  context.Context
	stop context.CancelCauseFunc
}

func (f *driverFlags) connect(ctx context.Context) (c *cluster, err error) {
	c = &cluster{children: map[string]*os.Process{}}
	c.ctx, c.stop = context.WithCancelCause(ctx)
	switch {
	case f.Addr != "":
		c.client, err = harrier.Dial(ctx, harrier.ClientConfig{Addrs: []string{f.Addr}, TLSDir: f.TLSDir})
	case f.Workers < 1:
		err = errors.New("--workers: give 1 or more, or a running cluster with --addr")
	default:
		err = c.start(f.Workers)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// start returns once all the workers have joined.
func (c *cluster) start(workers int) (err error) {
	token := rand.Text()
	c.scheduler, err = harrier.StartScheduler(c.ctx, harrier.SchedulerConfig{
		Token: token, Central: true, Reserve: new(0.0), // The cluster is this engine's alone.
	})
	if err != nil {
		return err
	}
	c.client = c.scheduler.Client()
	var joined, exited atomic.Int64
	for i := range workers {
		child, err := c.spawn(fmt.Sprintf("child-%d", i+1), token, max(1, runtime.GOMAXPROCS(0)/workers))
		if err != nil {
			return err
		}
		c.running.Go(func() {
			_ = child.Wait()
			if exited.Add(1) == int64(workers) || joined.Load() < int64(workers) {
				c.stop(fmt.Errorf("too few workers are left; the last to end did so with %s", child.ProcessState))
			}
		})
	}
	for _, err := range c.client.WatchWorkers(c.ctx) {
		if err != nil || joined.Add(1) == int64(workers) {
			return cmp.Or(context.Cause(c.ctx), err)
		}
	}
	return nil
}

func (c *cluster) spawn(name, token string, slots int) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(c.ctx, self, "worker", "--child", "--name", name, "--join", c.scheduler.Addr(), "--slots", strconv.Itoa(slots))
	child.Env, child.Stderr = append(os.Environ(), "HARRIER_TOKEN="+token), os.Stderr
	stdin, err := child.StdinPipe()
	if err != nil {
		return nil, err
	}
	child.Cancel, child.WaitDelay = stdin.Close, 10*time.Second // A worker that is not killed removes its store.
	if err := child.Start(); err != nil {
		return nil, err
	}
	c.children[name] = child.Process
	return child, nil
}

func (c *cluster) close() {
	c.stop(nil)
	c.running.Wait()
	if c.client != nil {
		_ = c.client.Close()
	}
	if c.scheduler != nil {
		_ = c.scheduler.Shutdown(c.ctx) // That has ended, so it stops at once.
	}
}
