package files

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/job"
)

const tasksAtOnce = 8

// ReceiveAll calls receive for the results that have files, several at once, and stops at an error.
// A task that updates the files of others among them comes only once those are done.
func ReceiveAll(ctx context.Context, results []job.Result, receive func(context.Context, *job.Result) error) error {
	for left := updatesLast(results); len(left) > 0; {
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(tasksAtOnce)
		for first := true; len(left) > 0 && (first || !left[0].Made.Replaces()); first, left = false, left[1:] {
			r := left[0]
			group.Go(func() error {
				if err := groupCtx.Err(); err != nil {
					return err
				}
				return receive(groupCtx, r)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// updatesLast lists the results that have files, each after those whose files it updates, and otherwise as they are.
func updatesLast(results []job.Result) (ordered []*job.Result) {
	byID := map[string]*job.Result{}
	for i := range results {
		if r := &results[i]; r.ID != "" {
			byID[r.ID] = r
		}
	}
	listed := map[int]bool{}
	var list func(r *job.Result)
	list = func(r *job.Result) {
		if r == nil || !hasFiles(r) || listed[r.Index] {
			return
		}
		listed[r.Index] = true
		for _, id := range r.Made.Updates {
			list(byID[id])
		}
		ordered = append(ordered, r)
	}
	for i := range results {
		list(&results[i])
	}
	return ordered
}
