package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// electionPatience is how long a call about a durable job waits for there to be a leader.
	electionPatience = 8 * time.Second
	// listingPatience is how long a list of jobs waits for a scheduler, or an election, before it goes without.
	listingPatience = 2 * time.Second
	// searchPatience keeps a silent peer from holding up the search for the leader.
	searchPatience = time.Second
	// leaderPatience is the silence after which another leader is sought. That loses nothing.
	leaderPatience = 2 * time.Second
)

// durable reports whether an id is that of a durable job.
func durable(id string) bool {
	owner, _, ok := wire.ParseJobID(id)
	return ok && owner.Durable()
}

// KeepsDurableJobs reports whether some scheduler of the cluster has a data folder.
func (c *Client) KeepsDurableJobs(ctx context.Context) (bool, error) {
	err := c.atHome(ctx, false, func(home *session) error {
		_, err := home.ask(ctx, &wire.Request{Op: wire.Peers}, nil)
		return err
	})
	if errors.Is(err, job.Unschedulable) {
		return false, nil
	}
	return err == nil, err
}

// leaderSession is the link to the owner of the durable jobs.
func (c *Client) leaderSession(ctx context.Context) (*session, error) {
	c.mu.Lock()
	leader, peers := c.sessions[leaderKey], c.peers
	c.mu.Unlock()
	if leader != nil && leader.failure() == nil {
		return leader, nil
	}
	// The known peers come first, since the home scheduler may have died with the leader.
	leader, err := c.findLeader(ctx, peers)
	if leader != nil || errors.Is(err, errClosed) {
		return leader, err
	}
	home, askErr := c.homeSession(ctx)
	if askErr != nil {
		return nil, askErr
	}
	answered, askErr := home.ask(ctx, &wire.Request{Op: wire.Peers}, nil)
	switch {
	case askErr != nil && len(peers) == 0:
		return nil, askErr
	case askErr != nil, slices.Equal(answered.reply.Ask, peers):
		return nil, err
	}
	c.mu.Lock()
	c.peers = answered.reply.Ask
	c.mu.Unlock()
	return c.findLeader(ctx, answered.reply.Ask)
}

func (c *Client) findLeader(ctx context.Context, peers []string) (leader *session, err error) {
	ctx, found := context.WithTimeout(ctx, searchPatience)
	defer found()
	sessions, failures := make([]*session, len(peers)), make([]error, len(peers))
	var asking sync.WaitGroup
	for i, addr := range peers {
		asking.Go(func() {
			l, _, err := link.Dial(ctx, addr, c.credentials(), wire.Hello{Role: wire.Client, Durable: true})
			if failures[i] = err; err == nil {
				found()
				sessions[i], failures[i] = c.adopt(leaderKey, &session{addr: addr, link: l, patience: leaderPatience})
			}
		})
	}
	asking.Wait()
	if i := slices.IndexFunc(sessions, func(s *session) bool { return s != nil }); i >= 0 {
		return sessions[i], nil
	}
	if err = errors.Join(failures...); errors.Is(err, errClosed) {
		return nil, errClosed
	}
	return nil, job.Errorf(job.Unavailable, "durable jobs have no leader; most of their centrals must be up and in reach: %v", err)
}

// ErrInDoubt marks the refusal of a durable job whose leader was lost before it answered.
var ErrInDoubt = errors.New("the job had reached the last leader and may yet run; " +
	"look for it in `harrier jobs`, and give jobs a key so that they are safe to submit again")

// askLeader puts a request that is safe to repeat to whichever peer leads.
func (c *Client) askLeader(ctx context.Context, r wire.Request, how persistence) (answered *call, err error) {
	inDoubt := false
	err = persist(ctx, how, func() error {
		s, err := c.leaderSession(ctx)
		if err == nil {
			answered, err = s.ask(ctx, &r, nil)
			inDoubt = s.failure() != nil // any leader's answer settles it
		}
		return err
	})
	if err != nil && inDoubt && r.Op == wire.Submit && ctx.Err() == nil {
		return nil, fmt.Errorf("%w\n%w", job.Errorf(job.Unavailable, "%v", err), ErrInDoubt)
	}
	if errors.Is(err, job.Unschedulable) && r.Op != wire.Submit {
		err = job.Errorf(job.Unavailable, "job %s is durable, and no central with a --data-dir is up; start it again", r.Job)
	}
	return answered, err
}
