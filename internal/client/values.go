package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// relayTimeout is how long a value's worker may fail to give it. That is ample for a silent one to be given up, and the value made again.
const relayTimeout = time.Minute

// OpenValue reads a value of any scheduler's job, through that scheduler. It waits while the value is being made.
func (c *Client) OpenValue(ctx context.Context, jobID string, id job.ValueID) (io.ReadCloser, error) {
	ask := func(ctx context.Context, request requestFor) (*call, error) { return c.askOwner(ctx, request(jobID)) }
	return resume(ctx, 0, (&valueSource{client: c, id: id, ask: ask}).open)
}

// OpenValue is the client's, and follows the job wherever it moves.
func (o *OpenJob) OpenValue(ctx context.Context, id job.ValueID) (_ io.ReadCloser, size int64, _ error) {
	source := &valueSource{client: o.job.client, id: id, ask: o.ask}
	r, err := resume(ctx, 0, source.open)
	return r, source.begun.Size, err
}

// ReleaseValues lets the values of some tasks go.
func (o *OpenJob) ReleaseValues(ctx context.Context, tasks []int) error {
	_, err := o.ask(ctx, func(jobID string) wire.JobRequest { return &wire.ReleaseValues{JobID: wire.JobID(jobID), Tasks: tasks} })
	return err
}

// requestFor makes a request about a job, whose id may have changed.
type requestFor func(jobID string) wire.JobRequest

// valueSource finds a value anew for each stream of it.
type valueSource struct {
	client *Client
	id     job.ValueID
	ask    func(context.Context, requestFor) (*call, error)
	begun  *job.Blob // what the first stream had
}

func (v *valueSource) open(ctx context.Context, offset int64) (r io.ReadCloser, size int64, err error) {
	defer v.client.LendSlot(ctx)()
	var blob job.Blob
	var final error // the asking has persisted already
	err = persist(ctx, session.Persist(relayTimeout, false), nil, func() (err error) {
		var jobID string
		answered, err := v.ask(ctx, func(current string) wire.JobRequest {
			jobID = current
			return &wire.FindValue{JobID: wire.JobID(jobID), Value: v.id}
		})
		found, err := replyOf[wire.FoundValue](answered, err)
		if blob = found.Blob; err == nil && v.begun != nil && blob != *v.begun {
			err = job.Errorf(job.Unavailable, "value %.100q was lost while it was being read, and its task has made it again with other bytes; open it again", v.id.Name)
		}
		if final = err; final != nil {
			return nil //nolint:nilerr // it is returned below
		}
		if r, err = answered.conn.blobs.Get(ctx, jobID, blob, offset); errors.Is(err, job.NotFound) {
			return job.Errorf(job.Unavailable, "%v", err)
		}
		return err
	})
	v.begun = &blob
	return r, blob.Size, cmp.Or(err, final)
}

// ask puts a request to the job's scheduler. If that is lost it finds the job again, or moves it, even if nobody reads its results.
func (o *OpenJob) ask(ctx context.Context, request requestFor) (answered *call, err error) {
	var final error
	moving := false
	err = persist(ctx, session.Persist(session.FailoverTimeout, false), func() bool { return moving }, func() (err error) {
		at := o.job.where.Load()
		if errors.Is(at.failure(), errReleased) {
			return o.closedError()
		}
		if answered, err = at.conn.ask(ctx, request(at.id), nil); err == nil && answered.referral() != "" {
			err = job.Errorf(job.Unavailable, "job %s is being handed over to another scheduler; try again", at.id)
		}
		if moving = at.failure() != nil; !moving || !session.Displaced(err) {
			return err
		}
		if final = o.leave(ctx, at); final != nil {
			return nil //nolint:nilerr // it is returned below
		}
		return job.Errorf(job.Unavailable, "%v", err)
	})
	return answered, cmp.Or(err, final)
}

// leave reads what is left at a placement that has failed, which ends in a recovery. It does nothing if another reader is at work.
func (o *OpenJob) leave(ctx context.Context, at *placement) (err error) {
	select {
	case o.turn <- struct{}{}:
		defer o.endTurn()
	default:
		return nil
	}
	for err == nil && o.job.where.Load() == at {
		err = o.job.receive(ctx, func(r *job.Result) bool {
			o.arrived = append(o.arrived, *r)
			return true
		})
	}
	if errors.Is(err, io.EOF) {
		return job.Errorf(job.NotFound, "job %s has ended, and its values are gone; read them before it is sealed", at.id)
	}
	return err
}
