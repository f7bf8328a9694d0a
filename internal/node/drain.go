package node

import (
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// drainWorker passes a client's wish on to the workers of a name, and answers once they have heeded it.
func (s *Scheduler) drainWorker(c *session, r *wire.Request) *wire.Reply {
	named := func(p *peer) bool { return p.hello.Role == wire.Worker && p.hello.Worker.Name == r.Worker }
	for _, p := range s.peers {
		if named(p) {
			s.takeCensus(c, r, named)
			return nil
		}
	}
	return &wire.Reply{Error: job.Errorf(job.NotFound, "there is no worker named %.130q; `harrier workers` lists them", r.Worker)}
}

// leave starts no more tasks, and stops the worker once those that run have ended, however long that takes.
func (w *Worker) leave(now core.Time) {
	if w.core.Status().Draining {
		return
	}
	w.log.Info("draining, as a client asked", zap.String("name", w.name))
	w.core.Drain(now, &w.out)
	go func() { // not in the background group, which stopping waits for
		_ = w.Shutdown(w.life) // it fails only if the worker was stopped meanwhile
		close(w.left)
	}()
}

// Left is closed once the worker has been drained at a client's request, and has stopped.
func (w *Worker) Left() <-chan struct{} { return w.left }
