package client

import (
	"context"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
)

var epoch = time.Now()

// now is the clock by which package session decides.
func now() proto.Time { return time.Since(epoch) }

// persist calls try until it succeeds, or is not to be tried again. Restarting may be nil.
func persist(ctx context.Context, how session.Persistence, restarting func() bool, try func() error) error {
	for {
		err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		pause, again := how.Failed(now(), err, restarting != nil && restarting())
		if !again {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
