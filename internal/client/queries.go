package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// JobsQuery asks for a page of jobs.
type JobsQuery struct {
	Cursor string
	Limit  int
	States []job.State // any, if empty
}

// JobsPage is jobs of all the schedulers that answered, newest first.
type JobsPage struct {
	Jobs []job.Status
	Next string // the cursor of the following page, and empty after the last
	// Unreachable has the addresses of those that did not answer, and DurableJobs if those have no leader.
	Unreachable []string
}

// listingTimeout is how long a list of jobs waits for a scheduler, or an election, before it goes without.
const listingTimeout = 2 * time.Second

// DurableJobs stands for their leader in a list of addresses.
const DurableJobs = "durable"

// Jobs lists a page of the cluster's jobs.
func (c *Client) Jobs(ctx context.Context, q JobsQuery) (page JobsPage, err error) {
	home, err := c.homeConn(ctx)
	if err != nil {
		return page, err
	}
	request := wire.Request{Op: wire.Jobs, Cursor: q.Cursor, Limit: q.Limit + 1, States: q.States}
	answered, err := home.ask(ctx, &request, nil)
	if err != nil {
		return page, err
	}
	owners := append(slices.Clone(answered.reply.Ask), DurableJobs)
	lists, failures := make([][]job.Status, len(owners)), make([]error, len(owners))
	var asking sync.WaitGroup
	for i, owner := range owners {
		asking.Go(func() { lists[i], failures[i] = c.jobsOf(ctx, owner, request) })
	}
	asking.Wait()
	for i, err := range failures {
		if err != nil && !errors.Is(err, job.Unschedulable) { // a cluster that keeps no durable jobs
			page.Unreachable = append(page.Unreachable, owners[i])
		}
	}
	jobs := slices.Concat(append(lists, answered.reply.Jobs)...)
	slices.SortFunc(jobs, func(a, b job.Status) int {
		return cmp.Or(b.Submitted.Compare(a.Submitted), cmp.Compare(b.ID, a.ID))
	})
	// A scheduler that has restarted may still be listed at the same address.
	page.Jobs = slices.CompactFunc(jobs, func(a, b job.Status) bool { return a.ID == b.ID })
	if q.Limit > 0 && len(page.Jobs) > q.Limit {
		page.Jobs, page.Next = page.Jobs[:q.Limit], page.Jobs[q.Limit-1].Cursor()
	}
	return page, ctx.Err()
}

func (c *Client) jobsOf(ctx context.Context, owner string, request wire.Request) (jobs []job.Status, err error) {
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
		answered, err := s.ask(ctx, &request, nil)
		if err == nil {
			jobs = answered.reply.Jobs
		}
		return err
	})
	return jobs, err
}

// askAbout is for a reply that has its job's status and more.
func (c *Client) askAbout(ctx context.Context, r wire.Request) (job.Status, *wire.Reply, error) {
	answered, err := c.askOwner(ctx, r)
	status, err := statusOf(answered, err)
	if err != nil {
		return status, &wire.Reply{}, err
	}
	return status, answered.reply, nil
}

// TasksQuery asks for a page of a job's tasks.
type TasksQuery struct {
	First, Limit int
	States       []job.State // any, if empty
}

// TasksPage is a job's status and some of its tasks, in order and without their output.
type TasksPage struct {
	Job   job.Status
	Tasks []job.TaskStatus
	Next  int // the First of the following page, and 0 after the last
}

// Tasks lists a page of a job's tasks.
func (c *Client) Tasks(ctx context.Context, id string, q TasksQuery) (TasksPage, error) {
	status, reply, err := c.askAbout(ctx, wire.Request{Op: wire.Tasks, Job: id, Index: q.First, Limit: q.Limit, States: q.States})
	next, _ := strconv.Atoi(reply.Cursor) // the last page has none
	return TasksPage{status, reply.Tasks, next}, err
}

// Task describes one task, with its whole result if it has ended.
func (c *Client) Task(ctx context.Context, id string, index int) (job.TaskStatus, error) {
	_, reply, err := c.askAbout(ctx, wire.Request{Op: wire.Task, Job: id, Index: index})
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
	status, reply, err := c.askAbout(ctx, wire.Request{Op: wire.Peek, Job: id, After: after})
	g := Glimpse{Status: status, Skipped: reply.Skipped}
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

// Retry submits the failed tasks of a job that has ended as a new job, and describes that.
func (c *Client) Retry(ctx context.Context, id string) (job.Status, error) {
	return statusOf(c.askOwner(ctx, wire.Request{Op: wire.Retry, Job: id, Cursor: rand.Text()}))
}

// Drain has the workers of a name finish their tasks, take no more and stop. There is at least one.
func (c *Client) Drain(ctx context.Context, name string) ([]job.Worker, error) {
	answered, err := c.askOwner(ctx, wire.Request{Op: wire.Drain, Worker: name})
	if err != nil {
		return nil, err
	}
	workers := answered.reply.Workers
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
		answered, err := c.askOwner(ctx, wire.Request{Op: wire.Enquire, Worker: w.Addr, Cursor: strconv.FormatUint(w.Boot, 10)})
		left = err == nil && len(answered.reply.Workers) == 0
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
	answered, err := s.ask(ctx, &wire.Request{Op: wire.Claim, Key: key, Claimant: claimant}, nil)
	if err != nil {
		return false, nil, err
	}
	return answered.reply.KeyTaken, answered.reply.Ask, nil
}
