package harrier

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

// RetrySpec is what a retry does otherwise than its job. A nil field changes nothing. Any other
// holds for every task, also one with a setting of its own.
type RetrySpec struct {
	// Resources replaces the amounts that it names, as in [JobSpec.Resources]. Zero lifts one.
	Resources map[string]float64
	Timeout   *time.Duration
	Retries   *int
}

// Retry submits, as a new job, the tasks that failed, timed out or were lost, and those that were
// skipped for them. The job must have ended. If it was retried before, Retry takes up what has
// not succeeded in the latest retry, and gives [ErrInvalid] while that runs or if nothing is left.
func (j *Job) Retry(ctx context.Context, spec RetrySpec) (*Job, error) {
	changes := job.Changes{Timeout: spec.Timeout, Retries: spec.Retries}
	for _, name := range slices.Sorted(maps.Keys(spec.Resources)) {
		if err := changes.SetResource(name, strconv.FormatFloat(spec.Resources[name], 'f', -1, 64)); err != nil {
			return nil, job.Errorf(job.Invalid, "retry: resources: %v", err)
		}
	}
	status, err := j.link.Retry(ctx, j.ID(), changes)
	if err != nil {
		return nil, err
	}
	return &Job{link: j.link, id: status.ID, tasks: status.Counts.Total}, nil
}

// FirstIndexes gives, for each of the job's tasks, its index in [JobStatus.FirstJob].
// In a job that is no retry, that is its own.
func (j *Job) FirstIndexes(ctx context.Context) (indexes []int, err error) {
	const tasksAPage = 10_000
	for query := (client.TasksQuery{Limit: tasksAPage}); ; {
		page, err := j.link.Tasks(ctx, j.ID(), query)
		if err != nil {
			return nil, err
		}
		for _, task := range page.Tasks {
			index := task.Result.Index
			if task.FirstIndex != nil {
				index = *task.FirstIndex
			}
			indexes = append(indexes, index)
		}
		if page.Next == 0 {
			return indexes, nil
		}
		query.First = page.Next
	}
}
