package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// daemon keeps its name, address and data through its lives.
type daemon struct {
	role, name, addr string
	storeDir         string
	args             []string

	mu        sync.Mutex
	deaths    int
	process   *os.Process
	exited    chan struct{}
	signalled syscall.Signal // what the soak has sent this life to end it
	retired   bool           // it is not started again
}

// life names the daemon's present process.
func (d *daemon) life() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return fmt.Sprint(d.name, "/", d.deaths)
}

// untouched reports whether the soak has left the present process alone.
func (d *daemon) untouched() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.signalled == 0
}

func (d *daemon) gauge() *gauge { return &gauge{name: d.name, pid: d.process.Pid} }

// pidFile has the process id of a daemon's life, for the task that kills it.
func (c *cluster) pidFile(d *daemon, deaths int) string {
	return filepath.Join(c.folder, fmt.Sprint(d.name, "-", deaths, ".pid"))
}

// launch starts a daemon, which then restarts by itself, as under systemd.
func (c *cluster) launch(d *daemon) error {
	log, err := os.OpenFile(filepath.Join(c.folder, d.name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	life := d.life()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.retired {
		return nil
	}
	cmd, pidFile := exec.Command(filepath.Join(c.programs, d.role), d.args...), c.pidFile(d, d.deaths)
	cmd.Stderr, cmd.Env = log, []string{"PATH=" + os.Getenv("PATH"), "HARRIER_TOKEN=" + c.token, "LIFE=" + life, "PID_FILE=" + pidFile, "TMPDIR=" + c.folder}
	if err := cmd.Start(); err != nil {
		return err
	}
	d.process, d.exited, d.signalled = cmd.Process, make(chan struct{}), 0
	go c.supervise(d, cmd, life, pidFile)
	return os.WriteFile(pidFile, []byte(strconv.Itoa(cmd.Process.Pid)), 0o600)
}

func (c *cluster) supervise(d *daemon, cmd *exec.Cmd, life, pidFile string) {
	err := cmd.Wait()
	byTask := os.Remove(pidFile) != nil // the task takes the file away first
	d.mu.Lock()
	signalled, retired := d.signalled, d.retired
	d.deaths++
	close(d.exited)
	d.mu.Unlock()
	switch {
	case retired:
		return
	case byTask:
		c.count("workers killed by a task", 1)
	case signalled == 0:
		c.violate("%s ended by itself: %v", life, err)
	case signalled == syscall.SIGTERM && err != nil:
		c.violate("%s did not stop cleanly: %v", life, err)
	}
	time.Sleep(rand.N(c.interval/3 + 1))
	if err := c.launch(d); err != nil {
		c.violate("restarting %s: %v", d.name, err)
	}
}

func (d *daemon) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, hangTimeout)
	defer cancel()
	for pause(ctx, 20*time.Millisecond) {
		if answer, err := d.request(ctx, "", "GET", "/readyz", nil); err == nil {
			if answer.Body.Close(); answer.StatusCode == http.StatusOK {
				return nil
			}
		}
	}
	return fmt.Errorf("%s is not ready; see its log: %w", d.life(), ctx.Err())
}

// end sends a signal to the present process, and waits for it to exit.
func (d *daemon) end(signal syscall.Signal) error {
	d.mu.Lock()
	process, exited := d.process, d.exited
	d.signalled = signal
	d.mu.Unlock()
	if process == nil {
		return nil
	}
	_ = process.Signal(signal) // a task may have killed it already
	select {
	case <-exited:
		return nil
	case <-time.After(hangTimeout):
		return fmt.Errorf("%s has outlived the signal %q", d.life(), signal)
	}
}

// retire ends the daemon for good.
func (d *daemon) retire() {
	d.mu.Lock()
	d.retired = true
	d.mu.Unlock()
	_ = d.end(syscall.SIGKILL) // nothing outlives that
}
