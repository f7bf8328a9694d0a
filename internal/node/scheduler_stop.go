package node

import (
	"context"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Shutdown drains the scheduler and stops it.
func (s *Scheduler) Shutdown(ctx context.Context) error {
	defer s.close()
	return s.Drain(ctx)
}

// Drain refuses new jobs and waits for the others to end and be read. When the context ends first,
// it gives them up, so that their readers move them, and returns the context's error. Durable jobs go on.
func (s *Scheduler) Drain(ctx context.Context) (err error) {
	s.ready.Store(false)
	s.step(func(proto.Time) {
		s.draining = true
		s.tellClients()
	})
	if deadline, limited := ctx.Deadline(); limited {
		halfway := time.AfterFunc(time.Until(deadline)/2, func() {
			s.step(func(now proto.Time) { s.windDown(now, time.Until(deadline)) })
		})
		defer halfway.Stop()
	}
	if s.await(ctx, func() bool { return s.store.live == 0 && s.store.followers == 0 }) {
		return nil
	}
	s.step(func(now proto.Time) {
		if s.store.live > 0 || s.store.followers > 0 {
			err = ctx.Err()
		}
		for _, j := range slices.Collect(s.core.Unfinished()) {
			s.giveUp(now, j.Tag.(*record))
		}
	})
	return err
}

// windDown starts no more tasks of the jobs that will have to move, so that each can go at a
// moment when none of its tasks runs, and none is cut short.
func (s *Scheduler) windDown(now proto.Time, left time.Duration) {
	for j := range s.core.Unfinished() {
		r, forecast := j.Tag.(*record), s.core.Forecast(now, j)
		endsInTime := !r.open && forecast != nil && forecast.Remaining+forecast.Margin < left
		// Only an attached job is sure to be read, and a job that is not read does not move.
		if !endsInTime && slices.ContainsFunc(r.followers, func(f *follower) bool { return f.movable && f.attached }) {
			r.windingDown = true
			s.store.touch(r)
		}
	}
}

// readyToMove reports whether a job that winds down runs nothing, and has sent all that it has.
func (r *record) readyToMove() bool {
	return r.windingDown && r.job.Counts.Running == 0 && r.read == r.log.Count
}

// giveUp stops the tasks of a job that this scheduler will not finish. Nobody has cancelled the
// job, so its readers and all who ask after it are told that it is lost, as after a crash.
func (s *Scheduler) giveUp(now proto.Time, r *record) {
	s.tellTries(r, r.job.Unended([]job.State{job.Running}, 0, r.job.Counts.Total)...)
	r.lost = job.LostWith(s.store.id(r), "which was stopped")
	delete(s.store.keys, keyOf(&r.job.Spec))
	for _, f := range slices.Clone(r.followers) {
		s.send(f.session.peer, &wire.Reply{Ref: f.ref, Error: r.lost})
		s.store.unfollow(f)
	}
	s.abandon(now, r)
}
