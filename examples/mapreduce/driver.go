package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier"
)

const (
	maxRounds  = 10
	retries    = 2
	preferWait = 50 * time.Millisecond
)

// run is one execution of a program: what has been computed, and where it is.
type run[V any] struct {
	program *program[V]
	cluster *cluster
	plan    plan
	splits  []split

	outputs []*mapOutput // nil for a map that has yet to run, or to run again
	pending map[int]bool // the partitions that have yet to be reduced
	values  map[string]V
	// mapRuns counts the results of each map, and lastLoss says why one last had to run again.
	mapRuns  []int
	lastLoss string
}

// execute runs the program on a cluster of its own.
func (p *program[V]) execute(ctx context.Context, flags driverFlags, paths []string, o options) (map[string]V, error) {
	files, err := listFiles(paths, p.extension)
	if err != nil {
		return nil, err
	}
	c, err := startCluster(ctx, flags)
	if err != nil {
		return nil, err
	}
	defer c.close()
	r, err := p.newRun(c, files, o)
	if err != nil {
		return nil, err
	}
	defer r.release()
	if err := r.finish(c.ctx); err != nil {
		return nil, cmp.Or(context.Cause(c.ctx), err)
	}
	return r.values, nil
}

func (p *program[V]) newRun(c *cluster, files []inputFile, o options) (*run[V], error) {
	capacity, err := c.client.Capacity(c.ctx)
	if err != nil {
		return nil, err
	}
	splits, partitions := cut(files, max(capacity.Slots, 1))
	r := &run[V]{
		program: p, cluster: c, plan: plan{Run: rand.Text(), Options: o, Partitions: partitions}, splits: splits,
		outputs: make([]*mapOutput, len(splits)), mapRuns: make([]int, len(splits)), pending: map[int]bool{}, values: map[string]V{},
	}
	for partition := range partitions {
		r.pending[partition] = true
	}
	return r, nil
}

// finish maps and reduces whatever is missing until nothing is. Harrier repeats the tasks that were
// running on a lost worker; only the engine knows that finished ones left something there.
func (r *run[V]) finish(ctx context.Context) error {
	for range maxRounds {
		r.forget("its worker has left", func(o *mapOutput) bool { return r.cluster.life(o.BootID).ctx.Err() != nil })
		if err := r.mapMissing(ctx); err != nil {
			return err
		}
		if err := r.reducePending(ctx); err != nil || len(r.pending) == 0 {
			return err
		}
	}
	return fmt.Errorf("map output was lost %d times over, last because %s", maxRounds, r.lastLoss)
}

func (r *run[V]) forget(cause string, lost func(*mapOutput) bool) {
	count := 0
	for i, output := range r.outputs {
		if output != nil && lost(output) {
			r.outputs[i] = nil
			count++
		}
	}
	if count > 0 {
		r.lastLoss = cause
		log.Printf("recomputing the output of %d of %d maps: %s", count, len(r.outputs), cause)
	}
}

// jobSpec has the settings of both stages. A second attempt is harmless: the result names the copy that counts.
func jobSpec(p plan) (harrier.JobSpec, error) {
	shared, err := encode(p)
	return harrier.JobSpec{Shared: shared, Retries: retries, Speculate: true, WaitForWorkers: true}, err
}

func (r *run[V]) mapMissing(ctx context.Context) error {
	missing := slices.DeleteFunc(slices.Clone(r.splits), func(s split) bool { return r.outputs[s.Index] != nil })
	spec, err := jobSpec(r.plan)
	if err != nil {
		return err
	}
	for mapped, err := range harrier.Map(ctx, r.cluster.client, r.program.mapper, missing, harrier.WithJob(spec)) {
		if err := cmp.Or(err, mapped.Err); err != nil {
			return explain(err)
		}
		index := missing[mapped.Index].Index
		r.outputs[index] = &mapped.Value
		r.mapRuns[index]++
	}
	return nil
}

// reducePending stops early, with no error, when some map's output proves to be gone.
func (r *run[V]) reducePending(ctx context.Context) error {
	partitions := slices.Sorted(maps.Keys(r.pending))
	spec, err := r.reduceJob(partitions)
	if err != nil {
		return err
	}
	job, err := r.cluster.client.Submit(ctx, spec)
	if err != nil {
		return err
	}
	defer func() { _ = job.Cancel(context.WithoutCancel(ctx)) }()

	// A fetch from a frozen worker would hang long after the cluster has given that worker up.
	intact, broken := context.WithCancel(ctx)
	defer broken()
	for _, output := range r.outputs {
		defer context.AfterFunc(r.cluster.life(output.BootID).ctx, broken)()
	}
	for result, err := range job.Results(intact) {
		if err != nil && intact.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return err
		}
		out, err := r.program.reducer.Value(result)
		if err != nil {
			return explain(err)
		}
		if out.LostStore != "" {
			r.forget("a fetch failed: "+out.LostCause, func(o *mapOutput) bool { return o.Store == out.LostStore })
			return nil
		}
		maps.Copy(r.values, out.Values)
		delete(r.pending, partitions[result.Index])
	}
	return nil
}

func (r *run[V]) reduceJob(partitions []int) (harrier.JobSpec, error) {
	plan := r.plan
	for _, output := range r.outputs {
		plan.Stores = append(plan.Stores, output.Store)
	}
	spec, err := jobSpec(plan)
	if err != nil {
		return spec, err
	}
	spec.Name, spec.PreferWait = r.program.reducer.Name(), preferWait
	for _, partition := range partitions {
		task, err := r.program.reducer.Task(partition)
		if err != nil {
			return spec, err
		}
		task.Prefer = mainHolders(r.outputs, partition)
		spec.Tasks = append(spec.Tasks, task)
	}
	return spec, nil
}

// mainHolders names the worker that holds most of a partition, and those within a fifth of it.
// Keys are hashed, so without that margin the same worker would win every partition.
func mainHolders(outputs []*mapOutput, partition int) []string {
	held, most := map[string]int{}, 0
	for _, output := range outputs {
		held[output.Worker] += output.Sizes[partition]
		most = max(most, held[output.Worker])
	}
	maps.DeleteFunc(held, func(_ string, size int) bool { return size < most-most/5 })
	return slices.Sorted(maps.Keys(held))
}

// release frees the run's output on the workers, of which some may outlive this driver.
func (r *run[V]) release() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	released := map[string]bool{}
	for _, output := range r.outputs {
		if output != nil && !released[output.Store] {
			released[output.Store] = true
			_ = r.cluster.shuffle.release(ctx, output.Store, r.plan.Run)
		}
	}
}

// explain words a task's end for the engine's user, who knows of files and not of tasks.
func explain(err error) error {
	failure, ok := errors.AsType[*harrier.TaskError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, harrier.ErrPermanent):
		return errors.New(failure.Result.Error)
	case errors.Is(err, harrier.ErrTaskLost):
		return fmt.Errorf("workers keep dying under one task, perhaps for lack of memory: %w", err)
	}
	return fmt.Errorf("attempt %d, on %s: %s", failure.Result.Attempt, failure.Result.Worker, failure.Result.Error)
}
