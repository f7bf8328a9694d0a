package client

import (
	"context"
	"errors"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// failoverPatience is how long a client goes on looking for a scheduler, as one that restarts.
	failoverPatience = 3 * time.Second
	// restartPatience comes before that if the scheduler was told to stop, as when its pod is replaced.
	restartPatience = 30 * time.Second
	longestPause    = 250 * time.Millisecond
)

func linkLost(err error) bool { return errors.Is(err, job.Unavailable) && !errors.Is(err, errClosed) }

// persistence says when to try a call again.
type persistence struct {
	patience    time.Duration // for a scheduler that is gone
	waitForRoom bool
	restarting  func() bool // if it is set, the patience does not run while it reports true
}

// persist calls try until it finds its scheduler neither gone nor, if that matters, overloaded.
func persist(ctx context.Context, how persistence, try func() error) error {
	var since time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case how.waitForRoom && errors.Is(err, job.Overloaded):
			since = time.Time{}
		case !linkLost(err) || how.patience == 0:
			return err
		case since.IsZero(), how.restarting != nil && how.restarting():
			since = time.Now()
		case time.Since(since) > how.patience:
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// atHome persists with the home scheduler, whichever that is by then.
func (c *Client) atHome(ctx context.Context, waitForRoom bool, try func(*session) error) error {
	how := persistence{waitForRoom: waitForRoom}
	if c.remote() {
		how.patience, how.restarting = failoverPatience, c.homeMayRestart
	}
	return persist(ctx, how, func() error {
		s, err := c.homeSession(ctx)
		if err == nil {
			err = try(s)
		}
		return err
	})
}

func (c *Client) homeMayRestart() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.home.mayRestart()
}
