package node

import (
	"strconv"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	coresession "github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// drainWorker passes a client's wish on to the workers of a name, and answers once they have heeded it.
// While one of them has no link it drains none, or the client would take the others for all.
func (s *Scheduler) drainWorker(c *session, r *wire.Request) *wire.Reply {
	for id, state := range s.dialling {
		if m := s.members[id]; m.Role == gossip.Worker && m.Name == r.Worker && s.peers.To(id) == nil && !state.gone {
			return &wire.Reply{Error: job.Errorf(job.Unavailable, "the worker %q at %s is out of reach, so nothing was drained; try again", m.Name, m.Addr)}
		}
	}
	named := func(p *peer) bool { return p.hello.Role == wire.Worker && p.hello.Worker.Name == r.Worker }
	for _, p := range s.peers.All() {
		if named(p) {
			s.takeCensus(c, r, coresession.WorkerTimeout, named)
			return nil
		}
	}
	return &wire.Reply{Error: job.Errorf(job.NotFound, "there is no worker named %.130q; `harrier workers` lists them", r.Worker)}
}

// enquire says whether a worker has stopped. Having no link to it proves nothing, since a worker
// keeps its attempts while a link is opened anew; so the proof is that it is no longer at its address.
func (s *Scheduler) enquire(c *session, r *wire.Request) *wire.Reply {
	boot, err := strconv.ParseUint(r.Cursor, 10, 64)
	ref, addr, running := r.Ref, r.Worker, []job.Worker{{Boot: boot}}
	switch {
	case err != nil:
		return &wire.Reply{Error: job.Errorf(job.Invalid, "%.100q is not a worker's boot", r.Cursor)}
	case s.peers.To(proto.NodeID(boot)) != nil:
		return &wire.Reply{Workers: running}
	case addr == "": // it was in a scheduler's process, where a link ends only with its worker
		return &wire.Reply{}
	}
	s.background.Go(func() {
		answer := &wire.Reply{Ref: ref}
		switch hello, err := visit(s.life, addr, s.cfg.credentials()); {
		case err == nil && hello.ID == proto.NodeID(boot):
			answer.Workers = running
		case err != nil && !link.Gone(err):
			answer.Error = job.Errorf(job.Unavailable, "the worker at %s cannot be reached, and may still run tasks: %v", addr, err)
		}
		s.step(func(proto.Time) { s.send(c.peer, answer) })
	})
	return nil
}

// leave starts no more tasks, and stops the worker once those that run have ended, however long that takes.
func (w *Worker) leave(now proto.Time) {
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
