package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// searchTimeout keeps a silent peer from holding up the search for the leader.
const searchTimeout = time.Second

// Durable reports whether an id is that of a durable job.
func Durable(id string) bool {
	owner, _, ok := wire.ParseJobID(id)
	return ok && owner.Durable()
}

// KeepsDurableJobs reports whether some scheduler of the cluster has a data folder.
func (c *Client) KeepsDurableJobs(ctx context.Context) (bool, error) {
	err := c.atHome(ctx, false, func(home *conn) error {
		_, err := home.ask(ctx, &wire.ListPeers{}, nil)
		return err
	})
	if errors.Is(err, job.Unschedulable) {
		return false, nil
	}
	return err == nil, err
}

// leaderConn is the link to the owner of the durable jobs.
func (c *Client) leaderConn(ctx context.Context) (*conn, error) {
	c.mu.Lock()
	leader, peers := c.conns[leaderKey], c.peers
	c.mu.Unlock()
	if leader != nil && leader.failure() == nil {
		return leader, nil
	}
	// The known peers come first, since the home scheduler may have died with the leader.
	leader, err := c.findLeader(ctx, peers)
	if leader != nil || errors.Is(err, session.ErrClosed) {
		return leader, err
	}
	home, askErr := c.homeConn(ctx)
	if askErr != nil {
		return nil, askErr
	}
	listed, askErr := replyOf[wire.PeerList](home.ask(ctx, &wire.ListPeers{}, nil))
	switch {
	case askErr != nil && len(peers) == 0:
		return nil, askErr
	case askErr != nil, slices.Equal(listed.Addrs, peers):
		return nil, err
	}
	c.mu.Lock()
	c.peers = listed.Addrs
	c.mu.Unlock()
	return c.findLeader(ctx, listed.Addrs)
}

func (c *Client) findLeader(ctx context.Context, peers []string) (leader *conn, err error) {
	ctx, found := context.WithTimeout(ctx, searchTimeout)
	defer found()
	conns, failures := make([]*conn, len(peers)), make([]error, len(peers))
	var asking sync.WaitGroup
	for i, addr := range peers {
		asking.Go(func() {
			s, err := c.dial(ctx, addr, wire.Hello{Role: wire.Client, Durable: true}, session.LeaderTimeout)
			failures[i] = err
			if err == nil {
				found()
				conns[i], failures[i] = c.register(leaderKey, s)
			}
		})
	}
	asking.Wait()
	if i := slices.IndexFunc(conns, func(s *conn) bool { return s != nil }); i >= 0 {
		return conns[i], nil
	}
	err = errors.Join(failures...)
	if errors.Is(err, session.ErrClosed) {
		return nil, session.ErrClosed
	}
	return nil, job.Errorf(job.Unavailable, "durable jobs have no leader; most of their centrals must be up and in reach: %v", err)
}

// ErrInDoubt marks the refusal of a durable job whose leader was lost before it answered.
var ErrInDoubt = errors.New("the job had reached the last leader and may yet run; " +
	"look for it in `harrier jobs`, and give jobs a key so that they are safe to submit again")

// askLeader puts a request that is safe to repeat to whichever peer leads.
func (c *Client) askLeader(ctx context.Context, r wire.Request, how session.Persistence) (*call, error) {
	return c.askLeaderBy(ctx, r, how, func(leader *conn) (*call, bool, error) {
		answered, err := leader.ask(ctx, r, nil)
		return answered, true, err
	})
}

// askLeaderBy leaves the asking to a function, which also reports whether it got as far as sending the request.
func (c *Client) askLeaderBy(ctx context.Context, r wire.Request, how session.Persistence, ask func(*conn) (*call, bool, error)) (answered *call, err error) {
	inDoubt, reached := false, false
	err = persist(ctx, how, nil, func() error {
		s, err := c.leaderConn(ctx)
		sent := false
		if reached = err == nil; reached {
			answered, sent, err = ask(s)
		}
		if sent {
			inDoubt = s.failure() != nil // any leader's answer settles it
		}
		return err
	})
	about, isAboutJob := r.(wire.JobRequest) // or else it submits one
	if err != nil && inDoubt && !isAboutJob && ctx.Err() == nil {
		return nil, fmt.Errorf("%w\n%w", job.Errorf(job.Unavailable, "%v", err), ErrInDoubt)
	}
	if errors.Is(err, job.Unschedulable) && isAboutJob && !reached {
		err = job.Errorf(job.Unavailable, "job %s is durable, and no central with a --data-dir is up; start it again", about.Job())
	}
	return answered, err
}
