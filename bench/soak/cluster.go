package main

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// retain is short, so that what is kept of ended jobs has levelled off in the first third.
	retain = 20 * time.Second
	// hangTimeout turns a hang into a violation.
	hangTimeout = time.Minute
	// drainTimeout is shorter than the long tasks, so that a polite stop finds some running.
	drainTimeout = time.Second
	// betweenWorkerKills keeps the soak from killing one task's workers again and again, which no
	// scheduler could tell from the task doing so.
	betweenWorkerKills = 20 * time.Second
)

// cluster never kills its first scheduler and its first worker, whose memory is watched.
type cluster struct {
	options
	*tally
	folder, token       string
	schedulers, workers []*daemon
	crashes             atomic.Int64 // rises before and after each kill of a scheduler
}

func newCluster(o options, folder string, t *tally) *cluster {
	return &cluster{options: o, tally: t, folder: folder, token: cryptorand.Text()}
}

func (c *cluster) daemons() []*daemon { return slices.Concat(c.schedulers, c.workers) }

func (c *cluster) start(ctx context.Context) error {
	// Outgoing connections take their ports from 32768 up, and so leave a dead daemon's alone.
	port := 10_000 + rand.N(20_000)
	add := func(role string, to *[]*daemon, args ...string) error {
		for port += 2; !free(port) || !free(port+1); port += 2 {
			if port > 1<<15 {
				return errors.New("loopback has no free port")
			}
		}
		d := &daemon{role: role, name: fmt.Sprint(role, "-", len(*to)), addr: fmt.Sprint("127.0.0.1:", port)}
		d.args = append([]string{"--name", d.name, "--listen", d.addr, "--drain-timeout", drainTimeout.String()}, args...)
		d.storeDir = filepath.Join(c.folder, d.name+".store")
		d.args = append(d.args, "--store-dir", d.storeDir, "--store-size", fmt.Sprint(storeBudgets[role]))
		if len(c.schedulers) > 0 {
			d.args = append(d.args, "--join", c.schedulers[0].addr)
		}
		*to = append(*to, d)
		return c.launch(d)
	}
	var err error
	for i := range 3 {
		args := []string{"--central", "--retain", retain.String()}
		if c.durable {
			args = append(args, "--data-dir", filepath.Join(c.folder, fmt.Sprint("data-", i)), "--central-peers", "3")
		}
		err = errors.Join(err, add("scheduler", &c.schedulers, args...))
	}
	for _, mortal := range []string{"no", "yes", "yes", "yes"} {
		err = errors.Join(err, add("worker", &c.workers, "--slots", "8", "--label", mortalLabel+"="+mortal))
	}
	for _, d := range c.daemons() {
		if err == nil {
			err = d.awaitReady(ctx)
		}
	}
	return err
}

func free(port int) bool {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	return err == nil && listener.Close() == nil
}

func (c *cluster) stop() {
	var all sync.WaitGroup
	for _, d := range c.daemons() {
		all.Go(d.retire)
	}
	all.Wait()
}

// stopAtRandom has one scheduler down at a time, so the centrals keep their majority. It stops
// them politely and kills them in turn.
func (c *cluster) stopAtRandom(ctx context.Context) {
	random := rand.New(rand.NewPCG(c.seed, 0))
	victims, stops := slices.Concat(c.schedulers[1:], c.workers[1:]), 0
	var workerKilled time.Time
	for {
		// Each round takes every victim once, so that a short run stops both kinds.
		for _, i := range random.Perm(len(victims)) {
			if !pause(ctx, c.interval/3+time.Duration(random.Float64()*float64(c.interval))) {
				return
			}
			d, polite := victims[i], true
			if d.role == "scheduler" {
				polite, stops = stops%2 == 0, stops+1
			} else if time.Since(workerKilled) > betweenWorkerKills {
				polite, workerKilled = false, time.Now()
			}
			if err := c.restart(context.WithoutCancel(ctx), d, polite); err != nil {
				c.violate("restarting: %v", err)
				return
			}
		}
	}
}

func (c *cluster) restart(ctx context.Context, d *daemon, polite bool) error {
	signal, how := syscall.SIGKILL, "killed"
	if polite {
		signal, how = syscall.SIGTERM, "stopped politely"
	}
	if c.durable && d.role == "scheduler" {
		if leader, err := c.killableLeader(ctx); err != nil {
			c.violate("looking for the leader: %v", err)
		} else if leader == d.name {
			c.count("schedulers "+how+" while leading", 1)
		}
	}
	// A task may have killed it, and one that is only just starting cannot yet stop politely.
	if err := d.awaitReady(ctx); err != nil {
		return err
	}
	if !polite && d.role == "scheduler" {
		c.crashes.Add(1)
		defer c.crashes.Add(1)
	}
	if err := d.end(signal); err != nil {
		return err
	}
	c.count(d.role+"s "+how, 1)
	return d.awaitReady(ctx)
}

// lives reports whether a daemon's process runs, and has not been told to end.
func (c *cluster) lives(life string) bool {
	return slices.ContainsFunc(c.daemons(), func(d *daemon) bool { return d.untouched() && d.life() == life })
}
