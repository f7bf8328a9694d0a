package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier"
)

const (
	slots = 4
	// patience is how long anything may take before the run is given up.
	patience = 2 * time.Minute
)

// cluster is some processes with a token of their own.
type cluster struct {
	program, folder, name, token string

	schedulers []*process
	crowds     []*process
	clients    []*harrier.Client // one for each scheduler
}

type process struct {
	cmd  *exec.Cmd
	log  string
	addr string // a scheduler's
}

func newCluster(program, folder, name string) *cluster {
	return &cluster{program: program, folder: folder, name: name, token: rand.Text()}
}

func (c *cluster) spawn(into *[]*process, role string, flags ...string) error {
	name := fmt.Sprintf("%s-%s%d", c.name, role, len(*into)+1)
	log, err := os.Create(filepath.Join(c.folder, name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(c.program, append([]string{role, "--name", name, "--listen", "127.0.0.1:0", "--log-format", "json"}, flags...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "HARRIER_TOKEN="+c.token, "TMPDIR="+c.folder), log
	if err := cmd.Start(); err != nil {
		return err
	}
	*into = append(*into, &process{cmd: cmd, log: log.Name()})
	return nil
}

// start starts all else at once, as soon as the first scheduler has an address. It returns when every scheduler lists and is linked to every worker.
func (c *cluster) start(ctx context.Context, schedulers int, crowds []int) error {
	if err := c.spawn(&c.schedulers, "scheduler", "--central"); err != nil {
		return err
	}
	err := c.schedulers[0].awaitAddr(ctx)
	join, workers := "--join="+c.schedulers[0].addr, 0
	for len(c.schedulers) < schedulers && err == nil {
		err = c.spawn(&c.schedulers, "scheduler", join)
	}
	for _, count := range crowds {
		workers += count
		err = errors.Join(err, c.spawn(&c.crowds, "worker", join, "--count", strconv.Itoa(count), "--slots", strconv.Itoa(slots)))
	}
	if err != nil {
		return err
	}
	for _, s := range c.schedulers {
		if err := s.awaitAddr(ctx); err != nil {
			return err
		}
		client, err := harrier.Dial(ctx, harrier.ClientConfig{Addrs: []string{s.addr}, Token: c.token})
		if err != nil {
			return err
		}
		c.clients = append(c.clients, client)
	}
	return c.awaitWorkers(ctx, workers)
}

var readyLine = regexp.MustCompile(`"msg":"ready".*"listen":"([^"]+)"`)

func (p *process) awaitAddr(ctx context.Context) error {
	return await(ctx, "a line that says ready in "+p.log, 10*time.Millisecond, func() (bool, error) {
		log, err := os.ReadFile(p.log)
		if found := readyLine.FindSubmatch(log); found != nil {
			p.addr = string(found[1])
		}
		return p.addr != "", err
	})
}

// The metrics that are read.
const (
	listedWorkers = `harrier_members{role="worker"}`
	linkedWorkers = `harrier_links{role="worker"}`
	lostLinks     = "harrier_workers_lost_total"
	lostAttempts  = "harrier_attempts_lost_total"
	runningTasks  = "harrier_tasks_running"
)

func (c *cluster) awaitWorkers(ctx context.Context, want int) error {
	return await(ctx, fmt.Sprintf("%d workers at every scheduler", want), 200*time.Millisecond, func() (bool, error) {
		all, err := c.scrape(ctx)
		return all.each(listedWorkers, want) && all.each(linkedWorkers, want), err
	})
}

// scrapes is each scheduler's metrics.
type scrapes []string

func (c *cluster) scrape(ctx context.Context) (all scrapes, _ error) {
	for _, s := range c.schedulers {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addr+"/metrics", nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+c.token)
		answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(answer.Body)
		if err = errors.Join(err, answer.Body.Close()); err != nil {
			return nil, err
		}
		if answer.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("%s answered %s", s.addr, answer.Status)
		}
		all = append(all, string(text))
	}
	return all, nil
}

// sum adds up the series that begin with a prefix, over all schedulers.
func (all scrapes) sum(prefix string) (sum int) {
	for line := range strings.Lines(strings.Join(all, "\n")) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64) // a metric's line ends with a number
			sum += int(value)
		}
	}
	return sum
}

func (all scrapes) each(prefix string, want int) bool {
	for i := range all {
		if all[i:i+1].sum(prefix) != want {
			return false
		}
	}
	return true
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have gone already
	_ = p.cmd.Wait()
}

func (c *cluster) stop() {
	for _, client := range c.clients {
		_ = client.Close()
	}
	for _, p := range append(c.crowds, c.schedulers...) {
		p.kill()
	}
}

// cpuTime is what some processes have used. schedstat has it in nanoseconds, but only for each thread; Go ends none of these.
func cpuTime(processes []*process) (used time.Duration, _ error) {
	for _, p := range processes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid)) // the pattern is valid
		if len(threads) == 0 {
			return 0, fmt.Errorf("/proc has no CPU times for the process of %s", p.log)
		}
		for _, thread := range threads {
			var nanos time.Duration
			text, err := os.ReadFile(thread)
			if err == nil {
				_, err = fmt.Sscan(string(text), &nanos)
			}
			if err != nil {
				return 0, err
			}
			used += nanos
		}
	}
	return used, nil
}

// cpuDuring is what each group of processes uses while something happens.
func cpuDuring(happen func() error, groups ...[]*process) ([]time.Duration, error) {
	used := make([]time.Duration, len(groups))
	subtract := func() (err error) {
		for i, group := range groups {
			now, unread := cpuTime(group)
			used[i], err = now-used[i], errors.Join(err, unread)
		}
		return err
	}
	return used, errors.Join(subtract(), happen(), subtract())
}

func residentMB(processes []*process) (sum float64, _ error) {
	for _, p := range processes {
		var size, resident int
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
		if err == nil {
			_, err = fmt.Sscan(string(text), &size, &resident)
		}
		if err != nil {
			return 0, err
		}
		sum += float64(resident*os.Getpagesize()) / 1e6
	}
	return sum, nil
}

func await(ctx context.Context, what string, gap time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		ok, err := done()
		if err == nil && !ok {
			err = pause(ctx, gap)
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if ok {
			return nil
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
