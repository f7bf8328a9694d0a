package scheduler

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// handOverGrace is how long Shutdown may go on handing over, after its deadline.
const handOverGrace = 5 * time.Second

// Shutdown drains the scheduler, hands its jobs over and stops it. A context that is cancelled stops it at once.
func (s *Scheduler) Shutdown(ctx context.Context) error {
	defer s.Close()
	err := s.Drain(ctx)
	if errors.Is(ctx.Err(), context.Canceled) {
		s.giveUpAll()
		return err
	}
	handing, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			_ = daemon.Pause(handing, handOverGrace) // it ends early once the jobs are handed over
		}
		end()
	})()
	s.HandOver(handing)
	return err
}

// Drain refuses new jobs, and waits for the others to end and be read. Once it has an heir, it waits only for the readers
// that cannot go there. Nor does it wait for jobs that have yet to start for a delay or for other jobs, if it can keep them for its restart.
// When the context ends first, it gives up the jobs whose callers stop with it, and returns the context's error.
func (s *Scheduler) Drain(ctx context.Context) (err error) {
	o := s.own
	s.Node.SetReady(false)
	s.Node.Step(func(proto.Time) {
		o.cluster.drain()
		o.clients.tellNews()
		if ctx.Err() == nil && !s.Node.Closed() {
			s.bequest.prepare()
		}
	})
	keeps := s.bequest.findsAgain()
	done := func() bool {
		if s.bequest.heir != "" {
			return o.feed.Anchored() == 0
		}
		return o.feed.Followers() == 0 && (o.store.Live() == 0 || keeps && o.core.AllHeld())
	}
	if err := s.Node.Await(ctx, done); err == nil {
		return nil
	}
	s.Node.Step(func(now proto.Time) {
		if !done() {
			err = ctx.Err()
		}
		o.feed.GiveUpTied(now)
	})
	return err
}

// HandOver follows Drain, and leaves the ordinary jobs to another scheduler or to this one's restart. Once the context
// has ended, only the latter is left. If it can do neither, it gives them up. Durable jobs go on in any case.
func (s *Scheduler) HandOver(ctx context.Context) {
	if s.Node.Life.Err() != nil {
		return
	}
	if err := s.bequest.carryOut(ctx); err != nil {
		s.Node.Log.Warn("its jobs end with it", zap.Error(err))
		s.giveUpAll()
	}
	if err := s.bequest.leaveNotices(); err != nil {
		s.Node.Log.Warn("cannot note for its restart which jobs the other schedulers have", zap.Error(err))
	}
}

func (s *Scheduler) giveUpAll() {
	s.Node.Step(func(now proto.Time) { s.eachOwner(now, func(now proto.Time, o *owner) { o.feed.GiveUpAll(now) }) })
}

// Close stops the scheduler at once.
func (s *Scheduler) Close() {
	s.journal.close()
	// HTTP callers who wait for another scheduler's job are told so, before the port hangs up on them.
	closeClient := func() {
		_ = s.client.Close() // it never fails
		s.reception.close()
	}
	defer time.AfterFunc(daemon.HTTPWait, closeClient).Stop()
	s.Member.Stop()
	closeClient()
}
