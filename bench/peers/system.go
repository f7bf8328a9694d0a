package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// system starts a scheduler or broker and its workers, in the lab's shape.
type system func(*lab) (cluster, error)

// cluster is a running system, and a client of it.
type cluster interface {
	prepare(job) (runner, error)
	close()
}

// runner runs its job once, and fails unless each task succeeded. It is for one goroutine.
type runner func(context.Context) error

// job is equal tasks: no-ops, unless they sleep or run a program.
type job struct {
	tasks   int
	sleep   time.Duration
	program string
	urgent  bool // it has high priority, in a system that has priorities
}

// argument is given to a job's program, as a launcher gives an input. GNU's true is slower with one.
const argument = "2000"

// unfinished is how many tasks had no result when a runner's context ended.
type unfinished int

func (n unfinished) Error() string { return fmt.Sprintf("%d tasks did not end in time", int(n)) }

// on measures a system, on processes of its own.
func on(start system, measure func(*lab, cluster) ([]float64, error)) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := start(l)
		if err != nil {
			return nil, err
		}
		defer c.close()
		return measure(l, c)
	}
}

// timed runs a job once, and gives the seconds that it took.
func timed(ctx context.Context, c cluster, j job) (float64, error) {
	run, err := c.prepare(j)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	err = run(ctx)
	return time.Since(start).Seconds(), err
}

// withTLS encrypts every connection of a system. Both Harrier and NATS use the same certificate.
func withTLS(start system) system {
	return func(l *lab) (cluster, error) {
		l.tlsDir = filepath.Join(l.bin, "tls-"+l.token)
		if _, err := l.output("", l.program("harrier"), "init", "--dir", l.tlsDir, "--host", "127.0.0.1"); err != nil {
			return nil, err
		}
		return start(l)
	}
}

// payload is how a task reaches a peer's worker: empty, a duration, or the path of a program.
func (j job) payload() string {
	if j.sleep > 0 {
		return j.sleep.String()
	}
	return j.program
}

// perform is a task on a peer's worker. Unlike Harrier's, it keeps no output.
func perform(payload string) error {
	switch {
	case payload == "":
		return nil
	case strings.HasPrefix(payload, "/"):
		return exec.Command(payload, argument).Run()
	}
	sleep, err := time.ParseDuration(payload)
	time.Sleep(sleep)
	return err
}

// peerWorker is what this program is told when it plays a peer's worker.
type peerWorker struct {
	Addr, TLSDir string
	Slots        int
	Priorities   bool
	Answer       string // of the bare HTTP server
	token        string
}

func (l *lab) peerWorker(addr string) peerWorker {
	return peerWorker{Addr: addr, TLSDir: l.tlsDir, Slots: l.slots, Priorities: l.priorities, token: l.token}
}

func (w peerWorker) encode() string {
	config, _ := json.Marshal(w) // plain fields cannot fail
	return string(config)
}

func (l *lab) startPeerWorkers(ready *regexp.Regexp, role, addr string) error {
	self, err := os.Executable()
	for i := 0; i < workers && err == nil; i++ {
		_, err = l.start(ready, self, role, l.peerWorker(addr).encode())
	}
	return err
}

func playWorker(serve func(peerWorker) error, config string) error {
	w := peerWorker{token: os.Getenv("HARRIER_TOKEN")}
	if err := json.Unmarshal([]byte(config), &w); err != nil {
		return err
	}
	return serve(w)
}
