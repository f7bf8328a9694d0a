package main

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// retain is short, so that what is kept of ended jobs has levelled off in the first third.
	retain = 20 * time.Second
	// patience turns a hang into a violation.
	patience = time.Minute
)

// daemon keeps its name, address and data through its lives.
type daemon struct {
	role, name, addr string
	args             []string
	deaths           atomic.Int64
	process          *os.Process
	exited           chan struct{}
}

// life names the daemon's present process.
func (d *daemon) life() string { return fmt.Sprint(d.name, "/", d.deaths.Load()) }

func (d *daemon) gauge() *gauge { return &gauge{name: d.name, pid: d.process.Pid} }

// cluster never kills its first scheduler and its first worker, whose memory is watched.
type cluster struct {
	options
	*tally
	folder, token       string
	schedulers, workers []*daemon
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
		d.args = append([]string{"--name", d.name, "--listen", d.addr}, args...)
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
	for range 4 {
		err = errors.Join(err, add("worker", &c.workers, "--slots", "8"))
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

func (c *cluster) launch(d *daemon) error {
	log, err := os.OpenFile(filepath.Join(c.folder, d.name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	life, exited := d.life(), make(chan struct{})
	cmd := exec.Command(filepath.Join(c.programs, d.role), d.args...)
	cmd.Stderr, cmd.Env = log, []string{"PATH=" + os.Getenv("PATH"), "HARRIER_TOKEN=" + c.token, "LIFE=" + life}
	if err := cmd.Start(); err != nil {
		return err
	}
	d.process, d.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		if err := cmd.Wait(); d.life() == life {
			c.violate("%s ended by itself: %v", life, err)
		}
	}()
	return nil
}

func (d *daemon) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause(ctx, 20*time.Millisecond) {
		select {
		case <-d.exited:
			return fmt.Errorf("%s ended before it was ready; see its log", d.life())
		default:
		}
		if answer, err := d.request(ctx, "", "GET", "/readyz", nil); err == nil {
			if answer.Body.Close(); answer.StatusCode == http.StatusOK {
				return nil
			}
		}
	}
	return fmt.Errorf("%s is not ready: %w", d.life(), ctx.Err())
}

func (d *daemon) kill() {
	if d.process != nil {
		d.deaths.Add(1)
		_ = d.process.Kill() // launch reports one that has ended already
		<-d.exited
	}
}

func (c *cluster) stop() {
	var all sync.WaitGroup
	for _, d := range c.daemons() {
		all.Go(d.kill)
	}
	all.Wait()
}

// killAtRandom has one daemon down at a time, so the centrals keep their majority.
func (c *cluster) killAtRandom(ctx context.Context) {
	random := rand.New(rand.NewPCG(c.seed, 0))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Float64() * float64(d)) }
	victims := slices.Concat(c.schedulers[1:], c.workers[1:])
	for {
		// Each round takes every victim once, so that a short run kills both kinds.
		for _, i := range random.Perm(len(victims)) {
			if !pause(ctx, c.interval/3+upTo(c.interval)) {
				return
			}
			d := victims[i]
			if c.durable && d.role == "scheduler" {
				if leader, err := c.killableLeader(context.WithoutCancel(ctx)); err != nil {
					c.violate("looking for the leader: %v", err)
				} else if leader == d.name {
					c.count("schedulers killed while leading", 1)
				}
			}
			d.kill()
			c.count(d.role+"s killed", 1)
			time.Sleep(upTo(c.interval / 3))
			err := c.launch(d)
			if err == nil {
				err = d.awaitReady(context.WithoutCancel(ctx))
			}
			if err != nil {
				c.violate("restarting: %v", err)
				return
			}
		}
	}
}

// lives reports whether a daemon's process has not been killed.
func (c *cluster) lives(life string) bool {
	return slices.ContainsFunc(c.daemons(), func(d *daemon) bool { return d.life() == life })
}
