package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// partingTimeout is how long a leaving worker waits for a scheduler's answer.
	partingTimeout = time.Second
	// leastJoinTimeout keeps a short idle timeout from failing a start.
	leastJoinTimeout = 2 * time.Second
	// A worker starts no task in the last tenth of its stay, or in its longestLastCall if that is less.
	longestLastCall = time.Minute
	// longestIdleLook is the most by which a worker overstays its idle timeout.
	longestIdleLook = time.Second
)

// departure is when and how a worker leaves of its own accord.
type departure struct {
	idleTimeout, joinTimeout time.Duration
	// With a time limit it drains from drainAt, stops its tasks at evictAt, and closes whatever is left at closeAt.
	drainAt, evictAt, closeAt proto.Time
	left                      chan struct{}
	gone                      sync.Once

	// These need the lock.
	round    uint64
	awaited  map[*daemon.Peer]uint64 // the round that each scheduler has yet to answer
	reliedOn uint64                  // the last round in which one said that it relies on the worker
	welcomed bool                    // by any scheduler, ever
}

func newDeparture(cfg *Config, now proto.Time) *departure {
	d := &departure{idleTimeout: cfg.IdleTimeout, drainAt: proto.Never, evictAt: proto.Never, left: make(chan struct{}), awaited: map[*daemon.Peer]uint64{}}
	d.joinTimeout = cmp.Or(cfg.JoinTimeout, proto.Never)
	if cfg.IdleTimeout > 0 {
		d.joinTimeout = min(d.joinTimeout, max(cfg.IdleTimeout, leastJoinTimeout))
	}
	if cfg.TimeLimit > 0 {
		parting := proto.Parting(cfg.TimeLimit)
		stay := cfg.TimeLimit - parting
		d.drainAt, d.evictAt, d.closeAt = now+stay-min(stay/10, longestLastCall), now+stay, now+stay+parting*3/5
	}
	return d
}

// timeLeft is how long tasks may still run. It is zero only without a limit.
func (d *departure) timeLeft(now proto.Time) time.Duration {
	if d.evictAt == proto.Never {
		return 0
	}
	return max(1, d.evictAt-now)
}

func (d *departure) onParted(p *daemon.Peer, m *wire.Parted) {
	if m.Relies {
		d.reliedOn = max(d.reliedOn, m.Round)
	}
	if d.awaited[p] <= m.Round {
		delete(d.awaited, p)
	}
}

// join gives up when the worker would have left anyway.
func (w *Worker) join(ctx context.Context) error {
	timeout := min(w.departure.joinTimeout, w.departure.drainAt-w.Node.Clock())
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := w.Member.Join(bounded)
	if cause, known := errors.AsType[*job.Error](err); known && bounded.Err() != nil && ctx.Err() == nil {
		return job.Errorf(cause.Code, "gave up after %v: %s", timeout.Round(time.Millisecond), cause.Message)
	}
	return err
}

// askOwners returns once each linked scheduler has answered, and so has sent all that it had for the worker before.
// It reports whether all can do without the worker.
func (w *Worker) askOwners(ctx context.Context) (free bool) {
	d := w.departure
	var round uint64
	w.Node.Step(func(proto.Time) {
		d.round++
		round = d.round
		clear(d.awaited)
		for id, p := range w.Node.Links.All() {
			if p.Hello.Role == wire.Scheduler {
				d.awaited[p] = round
				w.Node.Rouse(id) // so that one which has frozen is given up
				w.Node.Send(p, &wire.Parting{Round: round})
			}
		}
	})
	ctx, cancel := context.WithTimeout(ctx, partingTimeout)
	defer cancel()
	_ = w.Node.Await(ctx, func() bool {
		return ctx.Err() != nil || !slices.ContainsFunc(slices.Collect(maps.Keys(d.awaited)), w.Node.Current)
	})
	w.Node.Read(func() { free = len(d.awaited) == 0 && d.reliedOn < round })
	return free
}

// activity changes whenever an attempt ends. It needs the lock.
func (w *Worker) activity() (ended uint64, idle bool) {
	for _, count := range w.tally.attempts {
		ended += count
	}
	return ended, w.core.Drained() && w.uploads.idle()
}

// leaveWhenIdle looks now and then, so that tasks pay nothing for it.
func (w *Worker) leaveWhenIdle() {
	d, life := w.departure, w.Node.Life
	since, before := w.Node.Clock(), uint64(0)
	// still needs the lock.
	still := func(now proto.Time) bool {
		if ended, idle := w.activity(); !idle || ended != before {
			since, before = now, ended
		}
		if !d.welcomed {
			return now-since >= d.joinTimeout
		}
		return now-since >= d.idleTimeout && w.supplies.values.pinned == 0
	}
	for daemon.Pause(life, min(max(d.idleTimeout/10, 10*time.Millisecond), longestIdleLook)) == nil {
		var due bool
		w.Node.Read(func() { due = still(w.Node.Clock()) })
		if !due {
			continue
		}
		if !w.askOwners(life) {
			since = w.Node.Clock()
			continue
		}
		w.Node.Step(func(now proto.Time) { // in one step, so that no task starts in between
			switch {
			case !still(now):
			case d.welcomed:
				w.leave(now, "leaving, for want of work")
			default:
				w.Member.Fail(job.Errorf(job.Unavailable, "no scheduler has linked to this worker; schedulers must be able to reach it at %s", w.Addr()))
				w.leave(now, "leaving, since no scheduler has linked")
			}
		})
	}
}

// leaveInTime keeps the time limit, also during a drain that began for another reason.
func (w *Worker) leaveInTime() {
	d, life := w.departure, w.Node.Life
	if daemon.Pause(life, d.drainAt-w.Node.Clock()) != nil {
		return
	}
	w.Node.Log.Info("draining, since the time limit is near", zap.String("name", w.Node.Name))
	w.Node.SetReady(false)
	w.Node.Step(func(now proto.Time) { w.core.Drain(now, &w.out) })
	go func() { // not with Node.Go, since stopping waits for those
		ctx, cancel := context.WithTimeout(context.Background(), d.evictAt-w.Node.Clock())
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		defer time.AfterFunc(d.closeAt-w.Node.Clock(), w.Close).Stop()
		// Others may still fetch its values. Shutdown sees to the end of the time.
		_ = w.Node.Await(ctx, func() bool { return w.supplies.values.pinned == 0 && w.core.Drained() })
		w.depart(ctx)
	}()
}

// leave starts no more tasks, and stops the worker once those that run have ended, however long that takes.
func (w *Worker) leave(now proto.Time, message string) {
	if w.core.Status().Draining {
		return
	}
	w.Node.Log.Info(message, zap.String("name", w.Node.Name))
	w.core.Drain(now, &w.out)
	go w.depart(w.Node.Life) // not with Node.Go, since stopping waits for those
}

func (w *Worker) depart(ctx context.Context) {
	_ = w.Shutdown(ctx) // it fails only if the time is up, or the worker was stopped meanwhile
	w.departure.gone.Do(func() { close(w.departure.left) })
}

// Left is closed once the worker has stopped at a client's request, for want of work, or for its time limit.
func (w *Worker) Left() <-chan struct{} { return w.departure.left }
