package daemon

import (
	"context"
	"crypto/tls"
	"sync"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/executor"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// member is a running scheduler or worker.
type member interface {
	Name() string
	Addr() string
	Failed() <-chan error
	Shutdown(context.Context) error
}

// host is the process around one daemon, some workers, or the daemons of `harrier dev`.
type host struct {
	secret  string
	tls     *tls.Config
	log     *zap.Logger
	members []member

	executors *executor.Set
}

// add takes charge of a daemon that has joined.
func (h *host) add(role string, m member) {
	h.members = append(h.members, m)
	h.log.Info("ready", zap.String("role", role), zap.String("name", m.Name()), zap.String("listen", m.Addr()))
}

// serve runs the daemons that start adds until a signal comes or one of them fails, and drains them.
func (f *ProcessFlags) serve(p *command.Process, joins bool, start func(*host) error) error {
	if f.DrainTimeout < 0 {
		return invalid("--drain-timeout: it is negative; write it like 25s, or 0 to stop at once")
	}
	secure, err := f.tls()
	if err != nil {
		return err
	}
	secret, err := f.token(p.Stop, joins)
	if err != nil {
		return err
	}
	h := &host{secret: secret.Value, tls: secure, log: f.Logger(p.Stderr)}
	if err = secret.Explain(start(h)); err == nil {
		err = h.await(p.Stop)
	}
	timeout := f.DrainTimeout
	if p.Stop.Err() != nil {
		err = nil // being told to stop is no failure, even while joining
		h.log.Info("draining", zap.Duration("timeout", timeout))
	} else {
		timeout = 0
	}
	draining, cancel := context.WithTimeout(p.StopNow, timeout)
	defer cancel()
	h.shutDown(draining, p.StopNow, func(m member, err error) {
		if err != nil && timeout > 0 {
			h.log.Warn("stopped before the work was done", zap.String("name", m.Name()), zap.Error(err))
		}
	})
	if h.executors != nil {
		h.executors.Close()
	}
	if err != nil {
		return err
	}
	h.log.Info("stopped")
	return p.StopNow.Err()
}

// shutDown stops a scheduler, which is the first member, last. It needs the workers
// until its jobs have ended, and they need it to take the results of durable tasks.
func (h *host) shutDown(ctx, stopNow context.Context, report func(member, error)) {
	if len(h.members) == 0 {
		return
	}
	workers := h.members
	s, isScheduler := h.members[0].(*scheduler.Scheduler)
	if isScheduler {
		defer s.Close()
		report(s, s.Drain(ctx))
		workers = h.members[1:]
	}
	var stopping sync.WaitGroup
	for _, m := range workers {
		stopping.Go(func() { report(m, m.Shutdown(ctx)) })
	}
	stopping.Wait()
	if isScheduler {
		s.HandOver(stopNow) // beyond the drain's timeout if need be, since the other way is to lose the jobs
	}
}

// await returns when ctx ends, with the first member's failure, or once the process has only workers
// and all have been drained.
func (h *host) await(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var watchers sync.WaitGroup
	for _, m := range h.members {
		var left <-chan struct{}
		if w, isWorker := m.(*worker.Worker); isWorker {
			left = w.Left()
		}
		watchers.Go(func() {
			select {
			case err := <-m.Failed():
				fail(err)
			case <-left:
			case <-ctx.Done():
			}
		})
	}
	watchers.Wait()
	return context.Cause(ctx)
}
