package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	workers = 4
	slots   = 4
)

// build compiles Harrier's programs in their own module, and the stock NATS server in this one.
func build(ctx context.Context, bin string) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/harrier-sched/harrier").Output()
	if err != nil {
		return fmt.Errorf("cannot find Harrier's source (%w); run this from bench/peers, with go on the PATH", err)
	}
	for _, args := range [][]string{
		{"build", "-C", strings.TrimSpace(string(root)), "-o", bin, "./cmd/harrier", "./cmd/scheduler", "./cmd/worker"},
		{"build", "-o", filepath.Join(bin, "nats-server"), "github.com/nats-io/nats-server/v2"},
	} {
		if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, output)
		}
	}
	return nil
}

// lab is the setting of one measurement. Its processes end with it.
type lab struct {
	ctx     context.Context
	bin     string
	length  time.Duration
	token   string
	daemons []*daemon
}

type daemon struct {
	*exec.Cmd
	log    string
	exited chan struct{}
}

func inLab(ctx context.Context, bin string, length time.Duration, measure func(*lab) ([]float64, error)) ([]float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 6*length+patience)
	defer cancel()
	l := &lab{ctx: ctx, bin: bin, length: length, token: rand.Text()}
	defer l.stopDaemons()
	return measure(l)
}

func (l *lab) program(name string) string { return filepath.Join(l.bin, name) }

// command keeps the caller's HARRIER_ variables away, which would change flags or name a cluster.
func (l *lab) command(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "HARRIER_") })
	cmd.Env = append(cmd.Env, "HARRIER_TOKEN="+l.token)
	return cmd
}

// start runs a daemon until its log matches ready, and returns the last group of that match.
func (l *lab) start(ready *regexp.Regexp, path string, args ...string) (string, error) {
	log, err := os.CreateTemp(l.bin, "log-")
	if err != nil {
		return "", err
	}
	defer log.Close()
	d := &daemon{Cmd: l.command(path, args...), log: log.Name(), exited: make(chan struct{})}
	d.Stdout, d.Stderr = log, log
	if err := d.Start(); err != nil {
		return "", err
	}
	l.daemons = append(l.daemons, d)
	go func() {
		_ = d.Wait() // it only ever ends by a kill or a failure, which its log explains
		close(d.exited)
	}()

	for {
		select {
		case <-d.exited:
			return "", fmt.Errorf("%s ended before it was ready (%v):\n%s", filepath.Base(path), d.ProcessState, d.output())
		case <-time.After(5 * time.Millisecond):
			if match := ready.FindStringSubmatch(d.output()); match != nil {
				return match[len(match)-1], nil
			}
		}
	}
}

// startWorkers runs this program as a peer's workers.
func (l *lab) startWorkers(ready *regexp.Regexp, role, addr string) error {
	self, err := os.Executable()
	for i := 0; i < workers && err == nil; i++ {
		_, err = l.start(ready, self, role, addr)
	}
	return err
}

func (d *daemon) output() string {
	text, _ := os.ReadFile(d.log)
	return string(text)
}

func (l *lab) stopDaemons() {
	for _, d := range slices.Backward(l.daemons) {
		_ = d.Process.Kill() // it fails only for one that has ended
		<-d.exited
	}
	l.daemons = nil
}

func (l *lab) pause(d time.Duration) error {
	select {
	case <-l.ctx.Done():
		return l.ctx.Err()
	case <-time.After(d):
		return nil
	}
}
