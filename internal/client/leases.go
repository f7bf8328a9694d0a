package client

import (
	"context"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// WatchLease describes any scheduler's lease, once its state is newer than a version or it has ended. Every state is newer than zero.
func (c *Client) WatchLease(ctx context.Context, id string, after int) (job.LeaseState, error) {
	reply, err := replyOf[wire.LeaseState](c.askOwner(ctx, &wire.WatchLease{JobID: wire.JobID(id), After: after}))
	return reply.State, err
}

// RenewLease starts a lease's ttl anew, and gives some of its slots back.
func (c *Client) RenewLease(ctx context.Context, id string, giveBack ...int) (job.LeaseState, error) {
	reply, err := replyOf[wire.LeaseState](c.askOwner(ctx, &wire.RenewLease{JobID: wire.JobID(id), GiveBack: giveBack}))
	return reply.State, err
}

// TakeUntiedLease asks for a lease that its ttl ends, and no link. Its results wait for a Follow.
func (c *Client) TakeUntiedLease(ctx context.Context, spec job.Spec) (id string, _ error) {
	j, err := (&Job{client: c, spec: spec, opts: Options{Unread: true, NoWait: true}}).start(ctx, nil)
	if err != nil {
		return "", err
	}
	return j.ID(), nil
}

// AddToLease gives such a lease some tasks, and returns the index of the first.
func (c *Client) AddToLease(ctx context.Context, id string, tasks []job.Task) (first int, _ error) {
	if err := job.ValidateWhole(tasks); err != nil {
		return 0, err
	}
	reply, err := replyOf[wire.Added](c.askOwner(ctx, &wire.Add{JobID: wire.JobID(id), Tasks: tasks}))
	return reply.First, err
}
