package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// JobsQuery asks for a page of jobs.
type JobsQuery struct {
	Cursor string
	Limit  int
	Filter job.Filter
}

// JobsPage is jobs of all the schedulers that answered, newest first.
type JobsPage struct {
	Jobs []job.Status
	Next string // the cursor of the following page, and empty after the last
	// Unreachable has the addresses of those that did not answer, and DurableJobs if those have no leader.
	Unreachable []string
}

// Incomplete is an error if some scheduler's jobs are missing.
func (p *JobsPage) Incomplete() error {
	if len(p.Unreachable) == 0 {
		return nil
	}
	silent := strings.Replace(strings.Join(p.Unreachable, ", "), DurableJobs, "the leader of the durable jobs", 1)
	return job.Errorf(job.Unavailable, "the list is incomplete: no answer came from %s", silent)
}

// listingTimeout is how long a list of jobs waits for a scheduler, or an election, before it goes without.
const listingTimeout = 2 * time.Second

// DurableJobs stands for their leader in a list of addresses.
const DurableJobs = "durable"

// Jobs lists a page of the cluster's jobs.
func (c *Client) Jobs(ctx context.Context, q JobsQuery) (page JobsPage, err error) {
	if problem := q.Filter.Check(); problem != "" {
		return page, job.Errorf(job.Invalid, "%s", problem)
	}
	request := wire.ListJobs{Cursor: q.Cursor, Limit: q.Limit + 1, Filter: q.Filter}
	home, err := replyOf[wire.JobList](c.askHome(ctx, &request))
	if err != nil {
		return page, err
	}
	owners := append(slices.Clone(home.Others), DurableJobs)
	lists, failures := make([][]job.Status, len(owners)), make([]error, len(owners))
	var asking sync.WaitGroup
	for i, owner := range owners {
		asking.Go(func() { lists[i], failures[i] = c.jobsOf(ctx, owner, request) })
	}
	asking.Wait()
	for i, err := range failures {
		if errors.Is(err, job.JobLost) { // an archive cannot be read, which waiting does not mend
			return JobsPage{}, err
		}
		// A cluster may keep no durable jobs, and an inherited owner goes with its last job.
		if err != nil && !errors.Is(err, job.Unschedulable) && !errors.Is(err, job.NotFound) {
			addr, _ := wire.SplitAddr(owners[i])
			page.Unreachable = append(page.Unreachable, addr)
		}
	}
	page.Unreachable = slices.Compact(slices.Sorted(slices.Values(page.Unreachable)))
	jobs := slices.Concat(append(lists, home.Jobs)...)
	slices.SortFunc(jobs, func(a, b job.Status) int {
		return cmp.Or(b.Submitted.Compare(a.Submitted), cmp.Compare(b.ID, a.ID))
	})
	// A scheduler that has restarted may still be listed at the same address, and one that stops beside its heir.
	listed := map[string]bool{}
	for i := range jobs {
		if !listed[jobs[i].ID] {
			listed[jobs[i].ID], page.Jobs = true, append(page.Jobs, jobs[i])
		}
	}
	if q.Limit > 0 && len(page.Jobs) > q.Limit {
		page.Jobs, page.Next = page.Jobs[:q.Limit], page.Jobs[q.Limit-1].Cursor()
	}
	return page, ctx.Err()
}

func (c *Client) jobsOf(ctx context.Context, owner string, request wire.ListJobs) (jobs []job.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	var how session.Persistence
	reach := func(ctx context.Context) (*conn, error) { return c.connTo(ctx, owner) }
	if owner == DurableJobs {
		reach, how = c.leaderConn, session.Persist(listingTimeout, false)
	}
	err = persist(ctx, how, nil, func() error {
		s, err := reach(ctx)
		if err != nil {
			return err
		}
		list, err := replyOf[wire.JobList](s.ask(ctx, &request, nil))
		jobs = list.Jobs
		return err
	})
	return jobs, err
}

// TasksQuery asks for a page of a job's tasks.
type TasksQuery struct {
	First, Limit int
	States       []job.State // any, if empty
	ID           string      // only the task with this id, unless it is empty
}

// TasksPage is a job's status and some of its tasks, in order and without their output.
type TasksPage struct {
	Job   job.Status
	Tasks []job.TaskStatus
	Next  int // the First of the following page, and 0 after the last
}

// Tasks lists a page of a job's tasks.
func (c *Client) Tasks(ctx context.Context, id string, q TasksQuery) (TasksPage, error) {
	reply, err := replyOf[wire.TaskList](c.askOwner(ctx, &wire.ListTasks{
		JobID: wire.JobID(id), First: q.First, Limit: q.Limit, States: q.States, TaskID: q.ID,
	}))
	return TasksPage{reply.Status, reply.Tasks, reply.Next}, err
}

// Task describes one task, with its whole result if it has ended.
func (c *Client) Task(ctx context.Context, id string, index int) (job.TaskStatus, error) {
	reply, err := replyOf[wire.TaskList](c.askOwner(ctx, &wire.GetTask{JobID: wire.JobID(id), Index: index}))
	if err == nil && len(reply.Tasks) == 1 {
		return reply.Tasks[0], nil
	}
	return job.TaskStatus{}, cmp.Or[error](err, job.Errorf(job.Unavailable, "the scheduler's reply has no task in it"))
}

// Glimpse is a job's status and some of its results.
type Glimpse struct {
	Status  job.Status
	Skipped int // results before these that are no longer retained
	Results []job.Result
}

// Peek gives the next few results after so many, if there are any. Unlike Follow, it leaves them unread.
func (c *Client) Peek(ctx context.Context, id string, after int) (Glimpse, error) {
	reply, err := replyOf[wire.Glimpse](c.askOwner(ctx, &wire.Peek{JobID: wire.JobID(id), After: after}))
	g := Glimpse{Status: reply.Status, Skipped: reply.Skipped}
	for data := reply.Results; len(data) > 0; {
		var result job.Result
		data, err = result.UnmarshalMsg(data)
		if err != nil {
			return g, job.Errorf(job.Unavailable, "garbage on the link: in a result: %v", err)
		}
		g.Results = append(g.Results, result)
	}
	return g, err
}

// AwaitEnd describes a job once it has ended. It leaves the results unread.
func (c *Client) AwaitEnd(ctx context.Context, id string) (job.Status, error) {
	return statusOf(c.askOwner(ctx, &wire.AwaitEnd{JobID: wire.JobID(id)}))
}

// Retry submits the failed tasks of a job that has ended, or of its latest retry, as a new job, and describes that.
func (c *Client) Retry(ctx context.Context, id string, changes job.Changes) (job.Status, error) {
	return statusOf(c.askOwner(ctx, &wire.Retry{JobID: wire.JobID(id), Nonce: rand.Text(), Changes: changes}))
}

// PlanRetry says what Retry would take up now.
func (c *Client) PlanRetry(ctx context.Context, id string) (job.RetryPlan, error) {
	reply, err := replyOf[wire.RetryPlan](c.askOwner(ctx, &wire.Retry{JobID: wire.JobID(id), DryRun: true}))
	return reply.Plan, err
}

// Drain has the workers of a name finish their tasks, take no more and stop. There is at least one.
func (c *Client) Drain(ctx context.Context, name string) ([]job.Worker, error) {
	reply, err := replyOf[wire.WorkerList](c.askHome(ctx, &wire.Drain{Name: name}))
	if err != nil {
		return nil, err
	}
	workers := reply.Workers
	if len(workers) == 0 || slices.ContainsFunc(workers, func(w job.Worker) bool { return !w.Draining }) {
		return nil, job.Errorf(job.Unavailable, "the worker %q does not answer; it will drain if the request reaches it", name)
	}
	return workers, nil
}

// enquiryTimeout is how long a worker may be out of reach before HasLeft gives up.
const enquiryTimeout = 15 * time.Second

// HasLeft reports whether a worker has certainly stopped. It fails if that cannot be found out.
func (c *Client) HasLeft(ctx context.Context, w job.Worker) (left bool, err error) {
	err = persist(ctx, session.Persist(enquiryTimeout, false), nil, func() error {
		found, err := replyOf[wire.Presence](c.askHome(ctx, &wire.Enquire{Worker: proto.NodeID(w.Boot), Addr: w.Addr}))
		left = err == nil && !found.Running
		return err
	})
	return left, err
}

// ClaimKey asks a scheduler, for the one at claimant, whether it has a key. It also learns which others that knows of.
func (c *Client) ClaimKey(ctx context.Context, addr, key, claimant string) (taken bool, others []string, err error) {
	s, err := c.connTo(ctx, addr)
	if err != nil {
		return false, nil, err
	}
	verdict, err := replyOf[wire.KeyVerdict](s.ask(ctx, &wire.ClaimKey{Key: key, Claimant: claimant}, nil))
	return verdict.Taken, verdict.Others, err
}
