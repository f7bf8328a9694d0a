package harrier

import (
	"context"
	"iter"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

// JobFilter picks jobs. A job must meet every field that is set.
type JobFilter struct {
	// Name is any part of a job's name or of its [JobStatus.Command], in any case.
	Name   string
	Tenant string
	States []State
	// Failures keeps the jobs in which a task has failed, timed out or been lost, whatever their own state.
	Failures bool
}

// Jobs yields the matching jobs of all schedulers, newest first. An error is the last thing yielded.
// If a scheduler does not answer, [ErrUnavailable] follows the jobs of the others.
func (c *Client) Jobs(ctx context.Context, filter JobFilter) iter.Seq2[JobStatus, error] {
	const jobsAPage = 200
	return func(yield func(JobStatus, error) bool) {
		query := client.JobsQuery{Limit: jobsAPage}
		var err, incomplete error
		query.Filter, err = filter.parse()
		for more := true; more && err == nil; {
			var page client.JobsPage
			page, err = c.link.Jobs(ctx, query)
			for i := range page.Jobs {
				if !yield(jobStatus(&page.Jobs[i]), nil) {
					return
				}
			}
			if incomplete == nil {
				incomplete = page.Incomplete()
			}
			query.Cursor, more = page.Next, page.Next != ""
		}
		if err == nil {
			err = incomplete
		}
		if err != nil {
			yield(JobStatus{}, err)
		}
	}
}

func (f JobFilter) parse() (job.Filter, error) {
	names := make([]string, len(f.States))
	for i, state := range f.States {
		names[i] = string(state)
	}
	states, err := job.ParseJobStates(names)
	if err != nil {
		return job.Filter{}, job.Errorf(job.Invalid, "states: %v", err)
	}
	return job.Filter{States: states, Name: f.Name, Tenant: f.Tenant, Failures: f.Failures}, nil
}

func holdOf(h *job.Hold) *Hold {
	if h == nil {
		return nil
	}
	return &Hold{Reason: h.Reason, Tasks: h.Tasks, Left: h.Left, Jobs: h.Jobs, Error: h.Broken}
}

func jobStatus(s *job.Status) JobStatus {
	return JobStatus{
		ID: s.ID, Name: s.Name, Tenant: s.Tenant, State: State(s.State.String()), Class: s.Class, Counts: Counts(s.Counts),
		Scheduler: s.Scheduler, Durable: s.Durable, Paused: s.Paused, Submitted: s.Submitted, Elapsed: s.Elapsed, Forecast: forecastOf(s), Hold: holdOf(s.Hold),
		Command: s.Command, RetryOf: s.RetryOf, FirstJob: s.FirstJob, RetriedAs: s.RetriedAs,
		SubmittedBy: s.Submitter(), CancelledBy: s.CancelledBy,
	}
}
