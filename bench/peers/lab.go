package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	workers = 4
	slots   = 4
	// hangTimeout is how much longer than it should a measurement may take before it counts as hung.
	hangTimeout = time.Minute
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

// setting is what the sides of a round have in common.
type setting struct {
	programs string
	bin      string // room for files
	length   time.Duration
	round    int
	trace    string
	speedup  float64
}

// lab is the place of one measurement. Its processes end with it.
type lab struct {
	setting
	ctx     context.Context
	token   string
	daemons []*daemon // the scheduler or broker, and then the workers

	// These shape the system that starts next.
	slots      int // of each worker
	tlsDir     string
	priorities bool // some jobs will be urgent
}

type daemon struct {
	*exec.Cmd
	addr   string
	log    string
	exited chan struct{}
}

func inLab(ctx context.Context, common setting, lasts time.Duration, measure func(*lab) ([]float64, error)) ([]float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*common.length+lasts+hangTimeout)
	defer cancel()
	l := &lab{setting: common, ctx: ctx, token: rand.Text(), slots: slots}
	defer l.stopDaemons()
	runtime.GC() // no client inherits the heap of the last
	return measure(l)
}

func (l *lab) program(name string) string { return filepath.Join(l.programs, name) }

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
				d.addr = match[len(match)-1]
				return d.addr, nil
			}
		}
	}
}

// output runs a program to its end.
func (l *lab) output(stdin, path string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := l.command(path, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, &stderr)
	}
	return stdout.String(), nil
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
