package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier"
)

// The targets.
const (
	joinWithin    = 30 * time.Second
	mostMB        = 0.5 // for each worker
	mostIdleCores = 0.5 // for 2,000 workers or fewer, and in proportion for more
	mostCostRatio = 1.5
	fewWorkers    = 4
)

// trial is the steps of one run, in their order.
type trial struct {
	options
	large, small *cluster
	missed       bool
}

func (t *trial) judge(met bool, format string, args ...any) {
	verdict := "PASS"
	if !met {
		verdict, t.missed = "FAIL", true
	}
	fmt.Printf("%s  %s\n", verdict, fmt.Sprintf(format, args...))
}

func note(format string, args ...any) { fmt.Printf("      %s\n", fmt.Sprintf(format, args...)) }

func (t *trial) tenth() int { return t.workers / 10 }

func (t *trial) join(ctx context.Context) error {
	crowds := []int{t.tenth()}
	for i := range t.processes {
		crowds = append(crowds, (t.workers-t.tenth()+i)/t.processes)
	}
	began := time.Now()
	if err := t.large.start(ctx, t.schedulers, crowds); err != nil {
		return err
	}
	took := time.Since(began)
	used, err := cpuTime(slices.Concat(t.large.schedulers, t.large.crowds))
	t.judge(took <= joinWithin, "all joined in %.1f s, and %.1f s of CPU (target: %v)", took.Seconds(), used.Seconds(), joinWithin)
	return err
}

func (t *trial) rest(ctx context.Context) error {
	const settling = 3 * time.Second // until the last shares are told, and the links rest
	if err := pause(ctx, settling); err != nil {
		return err
	}
	used, err := cpuDuring(func() error { return pause(ctx, t.idle) }, t.large.crowds, t.large.schedulers)
	ofWorkers, unread := residentMB(t.large.crowds)
	ofSchedulers, unreadToo := residentMB(t.large.schedulers)
	if err = errors.Join(err, unread, unreadToo); err != nil {
		return err
	}
	each, cores, most := (ofWorkers+ofSchedulers)/float64(t.workers), float64(used[0]+used[1])/float64(t.idle), mostIdleCores*max(1, float64(t.workers)/2000)
	t.judge(each < mostMB, "idle, %.2f MB a worker, with the schedulers' memory (target: under %v)", each, mostMB)
	note("%.2f MB in each worker, and %.0f MB in each scheduler", ofWorkers/float64(t.workers), ofSchedulers/float64(t.schedulers))
	t.judge(cores < most, "idle, %.3f cores in all (target: under %v)", cores, most)
	note("%.0f µs a second in each worker, and %.1f ms in each scheduler",
		used[0].Seconds()*1e6/t.idle.Seconds()/float64(t.workers), used[1].Seconds()*1e3/t.idle.Seconds()/float64(t.schedulers))
	return nil
}

// compareCost gives the same no-ops in turn to the large cluster and to one of four workers.
func (t *trial) compareCost(ctx context.Context) error {
	if err := t.small.start(ctx, t.schedulers, []int{fewWorkers}); err != nil {
		return err
	}
	defer t.small.stop()
	for _, tasks := range []int{1, 10} {
		var large, small, ratios []float64
		for round := range 1 + t.rounds {
			many, err := t.costOfATask(ctx, t.large, round%t.schedulers, tasks)
			few, errToo := t.costOfATask(ctx, t.small, round%t.schedulers, tasks)
			if err = errors.Join(err, errToo); err != nil {
				return err
			}
			if round > 0 { // the first warms up
				large, small, ratios = append(large, many), append(small, few), append(ratios, many/few)
			}
		}
		t.judge(median(ratios) <= mostCostRatio, "in jobs of %d, a task costs its scheduler %.2f times what it does with %d workers (target: %v)",
			tasks, median(ratios), fewWorkers, mostCostRatio)
		note("%.0f µs and %.0f µs; the rounds' ratios were %.2f to %.2f", median(large), median(small), slices.Min(ratios), slices.Max(ratios))
	}
	return nil
}

// costOfATask is all of one scheduler's CPU time for each no-op, in µs, with the heartbeats that follow the last one.
// The jobs are sent to it at even gaps, whether or not the last has ended.
func (t *trial) costOfATask(ctx context.Context, c *cluster, scheduler, tasks int) (float64, error) {
	const lastBeats = time.Second
	gap := time.Duration(tasks) * time.Second / time.Duration(t.rate)
	jobs := max(1, int(t.length/gap))
	used, err := cpuDuring(func() error {
		var sent errgroup.Group
		for i, began := 0, time.Now(); i < jobs && pause(ctx, time.Duration(i)*gap-time.Since(began)) == nil; i++ {
			sent.Go(func() error { return runJob(ctx, c.clients[scheduler], tasks, harrier.TaskSpec{Func: "noop"}) })
		}
		return errors.Join(sent.Wait(), pause(ctx, lastBeats))
	}, c.schedulers[scheduler:scheduler+1])
	return used[0].Seconds() * 1e6 / float64(jobs*tasks), err
}

// flood sends no-ops as fast as the cluster takes them, so that the machine is full.
func (t *trial) flood(ctx context.Context) error {
	const callers, tasks = 8, 100 // at each scheduler; in a job
	var done atomic.Int64
	var sending errgroup.Group
	began := time.Now()
	for _, client := range slices.Repeat(t.large.clients, callers) {
		sending.Go(func() (err error) {
			for ; err == nil && time.Since(began) < t.length; done.Add(tasks) {
				err = runJob(ctx, client, tasks, harrier.TaskSpec{Func: "noop"})
			}
			return err
		})
	}
	if err := sending.Wait(); err != nil {
		return err
	}
	rate := float64(done.Load()) / time.Since(began).Seconds()
	all, err := t.large.scrape(ctx)
	if err != nil {
		return err
	}
	t.judge(all.sum(lostLinks) == 0 && all.each(listedWorkers, t.workers) && all.each(linkedWorkers, t.workers),
		"after that load and a flood of %.0f no-ops a second, %d links have ever been lost, and %d of %d are open",
		rate, all.sum(lostLinks), all.sum(linkedWorkers), t.workers*t.schedulers)
	return nil
}

// killTenth kills one process while every slot is wanted twice over.
func (t *trial) killTenth(ctx context.Context) error {
	tasks, left := 2*t.workers*slots/t.schedulers, t.workers-t.tenth()
	var jobs errgroup.Group
	for _, client := range t.large.clients {
		jobs.Go(func() error {
			return runJob(ctx, client, tasks, harrier.TaskSpec{Func: "sleep", Input: []byte("3"), Estimate: 3 * time.Second})
		})
	}
	var before scrapes
	err := await(ctx, "half of the slots to be taken", 100*time.Millisecond, func() (_ bool, err error) {
		before, err = t.large.scrape(ctx)
		return before.sum(runningTasks) >= t.workers*slots/2, err
	})
	if err != nil {
		return err
	}
	t.large.crowds[0].kill()
	killed := time.Now()
	failure := jobs.Wait()
	if err := t.large.awaitWorkers(ctx, left); err != nil {
		return err
	}
	after, err := t.large.scrape(ctx)
	if err != nil {
		return err
	}
	t.judge(failure == nil, "%d workers were killed under %d tasks: %d attempts were lost, and %s",
		t.tenth(), tasks*t.schedulers, after.sum(lostAttempts)-before.sum(lostAttempts), describe(failure))
	others := after.sum(lostLinks) - before.sum(lostLinks) - t.tenth()*t.schedulers
	t.judge(others == 0, "%d links to other workers were lost", others)
	note("the tasks had ended, and every scheduler listed just the other %d workers, %.0f s after the kill", left, time.Since(killed).Seconds())
	return nil
}

func describe(failure error) string {
	if failure != nil {
		return failure.Error()
	}
	return "every task succeeded"
}

// runJob fails unless each of so many tasks succeeds.
func runJob(ctx context.Context, client *harrier.Client, tasks int, task harrier.TaskSpec) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	job, err := client.Submit(ctx, harrier.JobSpec{Tasks: slices.Repeat([]harrier.TaskSpec{task}, tasks)})
	if err != nil {
		return err
	}
	results, err := job.Wait(ctx)
	if err == nil && len(results) != tasks {
		return fmt.Errorf("%d tasks have %d results", tasks, len(results))
	}
	for i := 0; i < len(results) && err == nil; i++ {
		err = results[i].Err()
	}
	return err
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
