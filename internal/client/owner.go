package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// askOwner puts a request about a job to the home scheduler, and then to the owner that it names.
func (c *Client) askOwner(ctx context.Context, r wire.JobRequest) (*call, error) {
	if Durable(r.Job()) {
		return c.askLeader(ctx, r, session.Persist(session.ElectionTimeout, false))
	}
	answered, refusal, err := c.askViaHome(ctx, r, nil)
	return answered, cmp.Or(err, refusal)
}

// askViaHome persists while some scheduler says to ask again, or the home is lost. A refusal is any other error.
// It also persists while the job's scheduler, which has said that it keeps its jobs, may be restarting behind the others.
func (c *Client) askViaHome(ctx context.Context, r wire.JobRequest, reader *Job) (answered *call, refusal, err error) {
	expected := func() bool { return c.expectsBack(wire.OwnerOfHolder(r.Job())) }
	err = c.atHomeAwaiting(ctx, false, expected, func(home *conn) (err error) {
		answered, refusal, err = c.followReferrals(ctx, home, r, reader)
		if err != nil && (!session.Unavailable(err) || keptForRestart(err)) && ctx.Err() == nil {
			refusal = err
		}
		switch {
		case refusal == nil:
			return err
		case mayTurnUp(refusal) && expected():
			return job.Errorf(job.Unavailable, "%v", refusal)
		}
		return ctx.Err() // which may be why the owner was not reached
	})
	return answered, refusal, err
}

// mayTurnUp reports whether a job that was not found may be there once its scheduler is back.
func mayTurnUp(refusal error) bool {
	lost, _ := errors.AsType[*job.Error](refusal)
	return keptForRestart(refusal) || lost != nil && session.Displaced(lost) && !lost.Lasting
}

// keptForRestart reports whether a scheduler has said that a job waits in the store of another, which has stopped.
func keptForRestart(err error) bool {
	refusal, _ := errors.AsType[*job.Error](err)
	return refusal != nil && refusal.Code == job.Unavailable && refusal.Lasting
}

func (c *Client) expectsBack(owner proto.NodeID) bool {
	c.mu.Lock()
	conns := slices.Collect(maps.Values(c.conns))
	c.mu.Unlock()
	return c.remote() && slices.ContainsFunc(conns, func(s *conn) bool { return s.owner == owner && s.handedOver.Load() && s.mayRestart() })
}

// atOwner persists with the store of a job's owner, whichever that is by then.
func (c *Client) atOwner(ctx context.Context, id string, try func(owner *conn) error) error {
	return persist(ctx, session.Persist(session.FailoverTimeout, false), nil, func() error {
		answered, err := c.askOwner(ctx, &wire.GetStatus{JobID: wire.JobID(id)})
		if err != nil {
			return err
		}
		return try(answered.conn)
	})
}

// followReferrals goes from the home scheduler to a job's owner. If the way leads nowhere it asks the home again, since the
// owner may have been handed over just then. It gives a dead end if the home knows no other way.
func (c *Client) followReferrals(ctx context.Context, home *conn, r wire.JobRequest, reader *Job) (_ *call, deadEnd, err error) {
	tried := map[string]bool{}
	answered, err := home.ask(ctx, r, reader)
	for err == nil && answered.referral() != "" {
		addr, reached := answered.referral(), false
		if tried[addr] && answered.conn == home {
			return nil, orLost(deadEnd, r.Job(), addr), nil
		}
		if !tried[addr] {
			tried[addr] = true
			answered, reached, err = c.askAt(ctx, addr, r, reader)
			deadEnd = err
		}
		if !reached {
			answered, err = home.ask(ctx, r, reader)
		}
	}
	return answered, nil, err
}

// askAt also reports whether the scheduler has answered.
func (c *Client) askAt(ctx context.Context, addr string, r wire.Request, reader *Job) (_ *call, reached bool, _ error) {
	s, err := c.connTo(ctx, addr)
	if err != nil {
		return nil, false, err
	}
	answered, err := s.ask(ctx, r, reader)
	return answered, err == nil || s.failure() == nil, err
}

// orLost says why the owner at an address did not have a job. With no cause, another boot listens there.
func orLost(cause error, id, addr string) error {
	addr, _ = wire.SplitAddr(addr)
	switch {
	case cause == nil, link.Gone(cause):
		return job.GoneWith(id, "which was at "+addr)
	case errors.Is(cause, session.ErrClosed):
		return cause
	}
	return job.Errorf(job.Unavailable, "job %s belongs to the scheduler at %s, which cannot be reached: %v", id, addr, cause)
}

// Bequeath has the scheduler at an address copy the blobs of some owners that are stopping and, if the request is final, go on with their jobs.
// It also reports whether that scheduler has answered.
func (c *Client) Bequeath(ctx context.Context, addr string, r wire.Inherit) (reached bool, err error) {
	_, reached, err = c.askAt(ctx, addr, &r, nil)
	return reached, err
}

// Trade trades notices with the scheduler at an address. That is rare, so the link does not stay.
func (c *Client) Trade(ctx context.Context, addr string, r wire.Trade) (wire.Traded, error) {
	once := newClient(c.cfg)
	defer once.Close()
	answered, _, err := once.askAt(ctx, addr, &r, nil)
	return replyOf[wire.Traded](answered, err)
}

// RefersTo is where the scheduler at an address sends those who ask about an owner's jobs. It is empty if it sends them nowhere.
func (c *Client) RefersTo(ctx context.Context, addr string, owner proto.NodeID) (to string, reached bool) {
	answered, reached, err := c.askAt(ctx, addr, &wire.GetStatus{JobID: wire.JobID(wire.PrefixOf(owner).ID(0))}, nil)
	if err != nil {
		return "", reached
	}
	return answered.referral(), true
}
