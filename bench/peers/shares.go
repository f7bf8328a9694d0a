package main

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier"
)

const (
	shareWindow = 2 * time.Second
	windowStep  = 10 * time.Millisecond
	// The tenant "many" has jobRatio times as many jobs as "few", each that much smaller.
	jobRatio     = 40
	fewJobs      = 4 // enough that a slow client leaves no gap
	smallJobSize = 2
)

// contest is two tenants that each want the whole cluster, through a scheduler of their own.
type contest struct {
	name      string
	weight    float64 // of few, against 1
	few, many time.Duration
	durable   bool // the jobs of few
	long      bool
}

func shares() workload {
	w := workload{name: "shares", rounds: 1, details: []string{"worst error, %", "slots busy, %"}}
	const ms = time.Millisecond
	for _, weight := range []float64{1, 3} {
		for _, c := range []contest{
			{name: "10 ms", few: 10 * ms, many: 10 * ms},
			{name: "100 ms", few: 100 * ms, many: 100 * ms},
			{name: "10 ms against 100 ms", few: 10 * ms, many: 100 * ms},
			{name: "50 ms, one tenant's durable", few: 50 * ms, many: 50 * ms, durable: true},
			{name: "2 s", few: 2000 * ms, many: 2000 * ms, long: true},
		} {
			c.weight = weight
			w.sides = append(w.sides, side{name: fmt.Sprintf("weights %v:1, tasks of %s", weight, c.name), measure: c.measure})
		}
	}
	return w
}

// span is when a task ran.
type span struct{ from, to time.Duration }

// tenant keeps jobs outstanding, and notes when their tasks ran.
type tenant struct {
	client *harrier.Client
	spec   harrier.JobSpec
	jobs   int

	mu    sync.Mutex
	spans []span
}

func (t *tenant) keepOneJob(ctx context.Context, epoch time.Time, accepted func()) error {
	defer accepted()
	for {
		sent := time.Since(epoch)
		job, err := t.client.Submit(ctx, t.spec)
		if err != nil {
			return err
		}
		accepted()
		for r, err := range job.Results(ctx) {
			if err != nil {
				return err
			}
			if r.State != harrier.Succeeded {
				return fmt.Errorf("task %d ended %v: %s", r.Index, r.State, r.Error)
			}
			t.mu.Lock()
			t.spans = append(t.spans, span{sent + r.Queued, sent + r.Queued + r.Ran})
			t.mu.Unlock()
		}
	}
}

func (t *tenant) slotTime(from, to time.Duration) (sum float64) {
	for _, s := range t.spans {
		sum += max(0, min(s.to, to)-max(s.from, from)).Seconds()
	}
	return sum
}

// worstError is the furthest that either tenant is from its share in any window, as a part of that share.
func worstError(few, many *tenant, weight float64, from, to time.Duration) (worst float64) {
	due := weight / (weight + 1)
	for at := from; at+shareWindow <= to; at += windowStep {
		a, b := few.slotTime(at, at+shareWindow), many.slotTime(at, at+shareWindow)
		worst = max(worst, math.Abs(a/(a+b)-due)/min(due, 1-due))
	}
	return worst
}

func (c contest) start(l *lab) (few, many *tenant, err error) {
	flags := []string{"--tenant-weight", fmt.Sprint("few=", c.weight), "--central"}
	if c.durable {
		flags = append(flags, "--data-dir", filepath.Join(l.bin, "data-"+l.token))
	}
	if c.long {
		flags = append(flags, "--cutoff", "1s")
	}
	first, err := startHarrier(l, flags...)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(l.ctx, first.close)
	addr, err := l.start(harrierReady, l.program("scheduler"), "--listen", "127.0.0.1:0", "--join", first.addr)
	if err != nil {
		return nil, nil, err
	}
	second, err := harrier.Dial(l.ctx, harrier.ClientConfig{Addrs: []string{addr}, Token: l.token})
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(l.ctx, func() { second.Close() })
	few = &tenant{client: first.client, spec: sleeps(jobRatio*smallJobSize, c.few), jobs: fewJobs}
	many = &tenant{client: second, spec: sleeps(smallJobSize, c.many), jobs: jobRatio * fewJobs}
	few.spec.Tenant, many.spec.Tenant, few.spec.Durable = "few", "many", c.durable
	if c.long {
		few.spec.Estimate, many.spec.Estimate = c.few, c.many
	}
	if c.durable {
		err = first.run(harrier.JobSpec{Durable: true, Tasks: []harrier.TaskSpec{{Func: "noop"}}}) // it waits out the election
	}
	return few, many, err
}

func (c contest) measure(l *lab) ([]float64, error) {
	few, many, err := c.start(l)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(l.ctx)
	defer stop()
	callers, ctx := errgroup.WithContext(ctx)
	var accepted sync.WaitGroup
	epoch := time.Now()
	for _, t := range []*tenant{many, few} {
		for range t.jobs {
			accepted.Add(1)
			callers.Go(func() error { return t.keepOneJob(ctx, epoch, sync.OnceFunc(accepted.Done)) })
		}
	}
	accepted.Wait()

	// Nothing is pre-empted, so the count starts once the tasks that met no rival have ended.
	longest := max(c.few, c.many)
	from := time.Since(epoch) + longest
	to := from + slices.Max([]time.Duration{l.length, 2 * shareWindow, 4 * longest})
	select {
	case <-ctx.Done():
		return nil, callers.Wait()
	case <-time.After(to + longest + 250*time.Millisecond - time.Since(epoch)): // for the last results
	}
	stop()
	_ = callers.Wait() // they have just been cancelled
	busy := (few.slotTime(from, to) + many.slotTime(from, to)) / (to - from).Seconds() / (workers * slots)
	return []float64{100 * worstError(few, many, c.weight, from, to), 100 * busy}, nil
}
