package scheduler

import (
	"context"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// Shutdown drains the scheduler and stops it.
func (s *Scheduler) Shutdown(ctx context.Context) error {
	defer s.Close()
	return s.Drain(ctx)
}

// Drain refuses new jobs and waits for the others to end and be read. When the context ends first,
// it gives them up, so that their readers move them, and returns the context's error. Durable jobs go on.
func (s *Scheduler) Drain(ctx context.Context) (err error) {
	o := s.own
	s.Node.SetReady(false)
	s.Node.Step(func(proto.Time) {
		o.cluster.drain()
		o.clients.tellNews()
	})
	if deadline, limited := ctx.Deadline(); limited {
		halfway := time.AfterFunc(time.Until(deadline)/2, func() {
			s.Node.Step(func(now proto.Time) { o.feed.WindDown(now, time.Until(deadline)) })
		})
		defer halfway.Stop()
	}
	done := func() bool { return o.store.Live() == 0 && o.feed.Followers() == 0 }
	if err := s.Node.Await(ctx, done); err == nil {
		return nil
	}
	s.Node.Step(func(now proto.Time) {
		if !done() {
			err = ctx.Err()
		}
		o.feed.GiveUpAll(now)
	})
	return err
}

// Close stops the scheduler at once.
func (s *Scheduler) Close() {
	s.journal.close()
	// HTTP callers who wait for another scheduler's job are told so, before the port hangs up on them.
	closeClient := func() { _ = s.client.Close() } // it never fails
	defer time.AfterFunc(daemon.HTTPWait, closeClient).Stop()
	s.Member.Stop()
	closeClient()
}
