package client

import (
	"context"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// The next scheduler sees only what is left of a job. What the finished tasks mean for the rest,
// through `after` and `together`, is worked out here.

// inherited is what becomes of the dependants of a task that did not succeed.
func inherited(r *job.Result) job.Result {
	if r.State == job.Skipped || r.Fault != nil && r.Fault.Code == job.FaultDeadline {
		return job.Result{State: r.State, Fault: r.Fault}
	}
	return job.Result{State: job.Skipped, Fault: job.SkippedAfter(r.ID)}
}

// withdrawn ends the unfinished tasks that the caller has cancelled, and returns their results.
func (b *backup) withdrawn(tasks []job.Task, numbers renumbering) (results []job.Result) {
	for i, moved := range numbers.moved {
		if b.isCancelled(moved.index) {
			results = append(results, job.Result{Index: moved.index, ID: tasks[i].ID, State: job.Cancelled, Fault: job.TaskCancelled()})
			b.noteResult(&results[len(results)-1])
		}
	}
	return results
}

// doomed ends the unfinished tasks that depend on one that did not succeed, and returns their results.
func (b *backup) doomed(tasks []job.Task, numbers renumbering) (results []job.Result) {
	children, ended := map[string][]int{}, make([]bool, len(tasks))
	end := func(i int, as job.Result) {
		if !ended[i] {
			ended[i], as.Index, as.ID = true, numbers.moved[i].index, tasks[i].ID
			results = append(results, as)
		}
	}
	for i := range tasks {
		for _, id := range tasks[i].After() {
			if as, unmet := b.unmet[id]; unmet {
				end(i, as)
			} else {
				children[id] = append(children[id], i)
			}
		}
	}
	for next := 0; next < len(results); next++ {
		b.noteResult(&results[next])
		for _, child := range children[results[next].ID] {
			end(child, results[next])
		}
	}
	return results
}

// dropMetLinks leaves only the links among these tasks. Their other parents have succeeded.
func dropMetLinks(tasks []job.Task) {
	left := make(map[string]bool, len(tasks))
	for i := range tasks {
		left[tasks[i].ID] = true
	}
	for i := range tasks {
		if o := tasks[i].Overrides; o != nil {
			o.After = slices.DeleteFunc(o.After, func(id string) bool { return !left[id] })
		}
	}
}

// keepSite makes every task require the site of the workers that the job's results came from.
func (j *Job) keepSite(ctx context.Context, spec *job.Spec, tasks []job.Task) error {
	var workers []job.Worker
	err := j.client.atHome(ctx, false, func(home *session) error {
		answered, err := home.ask(ctx, &wire.Request{Op: wire.Workers}, nil)
		if err == nil {
			workers = answered.reply.Workers
		}
		return err
	})
	if err != nil {
		return err
	}
	site := job.Constraint{Label: spec.Together.Label}
	for _, w := range workers {
		value, has := w.Labels[site.Label]
		if site.Label == job.WorkerLabel {
			value, has = w.Name, true
		}
		if has && j.backup.ranOn[w.Name] && !slices.Contains(site.Values, value) {
			site.Values = append(site.Values, value)
		}
	}
	if len(site.Values) != 1 {
		return job.Errorf(job.JobLost, "job %s was lost with its scheduler, and no worker is left to tell "+
			"at which value of %.100q it kept together; submit it again", j.ID(), site.Label)
	}
	spec.Require = append(slices.Clip(spec.Require), site)
	for i := range tasks {
		if o := tasks[i].Overrides; o != nil && o.Require != nil {
			o.Require = append(o.Require, site)
		}
	}
	return nil
}
