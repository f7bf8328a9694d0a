package node

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	coresession "github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// maxVictims bounds the links that a thief keeps to other workers.
const maxVictims = 256

func (w *Worker) accept(p *peer) {
	switch p.hello.Role {
	case wire.Scheduler:
		w.serveScheduler(p)
	case wire.Worker:
		p.SendHello(wire.Hello{Role: wire.Worker, ID: w.id})
		w.serveWorker(p)
	default:
		p.Refuse(job.Errorf(job.Invalid, "%s is a worker; give a scheduler's address", w.addr))
	}
}

// acceptJournal hangs up: a worker may have taken over a peer's address.
func (*Worker) acceptJournal(net.Conn) {}

func (w *Worker) serveScheduler(p *peer) {
	id := p.hello.ID
	settings, err := settingsOf(p.hello.Settings)
	if err != nil {
		p.Refuse(job.Errorf(job.Invalid, "%v", err))
		return
	}
	w.step(func(now proto.Time) {
		if w.peers.Deposed(p.facts()) {
			p.Abort(errDeposed)
			return
		}
		// Its answer must be the first message, so nothing may be left for an older link.
		w.unlink(now, w.peers.To(id))
		w.settings, w.info.Addr = settings, w.addr
		w.core.SetPolicy(settings.Policy)
		w.divide(now)
		w.apply(now)
		w.register(p)
		w.send(p, &wire.Hello{Version: wire.Version, Role: wire.Worker, ID: w.id, Worker: w.info, Status: w.core.Status(), Held: w.core.Held(id)})
		w.core.SchedulerUp(id, &w.out)
		w.resendChunks(p)
		w.fetchAgain(p)
		w.core.SetCentral(now, w.peers.Central(0), &w.out)
	})
	defer w.step(func(now proto.Time) {
		if w.unlink(now, p); w.closed || w.peers.To(id) != nil {
			return
		}
		if p.hello.Addr == "" { // it is in this process, and has stopped
			w.core.SchedulerDown(now, id, &w.out)
			return
		}
		w.background.Go(func() { w.enquire(id, p.hello.Addr) })
		if w.peers.Len() == 0 {
			w.background.Go(w.rejoin)
		}
	})

	watch := link.Watch{Patience: coresession.SchedulerTimeout, OnQuiet: func(quiet bool) {
		w.step(func(now proto.Time) {
			w.peers.SetQuiet(id, p, quiet)
			w.core.SetCentral(now, w.peers.Central(0), &w.out)
		})
	}}
	watch.MayRest = w.runsNothing
	cause := p.ServeErrands(watch, func(messages []wire.Message) {
		w.step(func(now proto.Time) {
			w.reading, w.readIn = p.Link, w.steps
			for i := 0; i < len(messages) && w.current(p); i++ {
				w.fromScheduler(now, p, messages[i])
			}
		})
	})
	if !errors.Is(cause, net.ErrClosed) && !errors.Is(cause, io.EOF) {
		w.log.Warn("lost the link to a scheduler", zap.String("scheduler", p.hello.Addr), zap.Error(cause))
	}
}

func (w *Worker) runsNothing() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.core.Running() == 0
}

// rejoin asks the seeds at once. A scheduler that restarts knows nobody, and gossip takes seconds
// to miss the old one.
func (w *Worker) rejoin() {
	ctx, cancel := context.WithTimeout(w.life, coresession.SchedulerTimeout)
	defer cancel()
	_ = w.join(ctx) // gossip goes on trying by itself
}

// enquire asks after a scheduler whose link has closed. The attempts of one that has died need not
// wait out their grace; those of a journal wait for the daemon that is started in its place.
func (w *Worker) enquire(id proto.NodeID, addr string) {
	enquiry := coresession.Enquiry{Scheduler: id, Since: time.Since(w.epoch)}
	for pause, missed := coresession.FirstPause, true; missed; pause = min(2*pause, coresession.LongestEnquiryPause) {
		hello, err := visit(w.life, addr, w.cfg.credentials())
		known := false
		w.step(func(now proto.Time) {
			if enquiry.Down(finding(id, hello, err), w.peers.To(id) != nil) {
				w.core.SchedulerDown(now, id, &w.out)
			}
			known = err != nil || w.member(hello.ID) != nil
			missed = enquiry.GoesOn(now, w.core.Awaits(id), w.peers.To(id) != nil)
		})
		if node := w.gossip.Load(); !known && node != nil {
			_ = node.Join(hello.Gossip) // the next turn tries again
		}
		select {
		case <-time.After(pause):
		case <-w.life.Done():
			return
		}
	}
}

func finding(id proto.NodeID, hello *wire.Hello, err error) coresession.Finding {
	switch {
	case err == nil && hello.ID == id:
		return coresession.Present
	case err == nil, link.Gone(err):
		return coresession.Gone
	}
	return coresession.Unreachable
}

func (w *Worker) unlink(now proto.Time, p *peer) {
	if p == nil || !w.current(p) {
		return
	}
	p.Abort(errReplaced)
	w.peers.Close(p.hello.ID, p, false)
	w.unlinkShared(p.hello.ID)
	w.core.SchedulerAway(now, p.hello.ID, &w.out)
	w.core.SetCentral(now, w.peers.Central(0), &w.out)
}

func (w *Worker) fromScheduler(now proto.Time, p *peer, m wire.Message) {
	switch m := m.(type) {
	case *wire.ChunkAck:
		if o := w.outputs[m.Token]; o != nil {
			o.acknowledge(m.Number)
		}
	case *wire.Shared:
		w.onShared(p.hello.ID, m)
	case *wire.Reply:
		p.acknowledged = true
		if central := w.peers.To(w.peers.Central(0)); p.hello.Central && central != p { // it may have taken over
			w.rouse(central)
		}
	case *wire.Request:
		if m.Op == wire.Drain {
			w.leave(now)
		}
		answer := w.describe()
		answer.Ref = m.Ref
		w.send(p, answer)
	case *proto.Probe:
		w.tally.probes++
		w.core.Receive(now, p.hello.ID, m, &w.out)
		wire.Reuse(m)
	default:
		w.core.Receive(now, p.hello.ID, m, &w.out)
		wire.Reuse(m)
	}
}

func (w *Worker) onMembers(members []gossip.Member) {
	w.step(func(now proto.Time) {
		w.members = members
		w.board.Flags = slices.DeleteFunc(w.board.Flags, func(f worker.PostedFlag) bool {
			return !f.Scheduler.Durable() && w.member(f.Scheduler) == nil
		})
		w.divide(now)
	})
}

func (w *Worker) member(id proto.NodeID) *gossip.Member {
	if i := slices.IndexFunc(w.members, func(m gossip.Member) bool { return m.ID == uint64(id) }); i >= 0 {
		return &w.members[i]
	}
	return nil
}

// divide works out this worker's share of the reserve, as every other worker does its own.
func (w *Worker) divide(now proto.Time) {
	var workers []hybrid.Worker
	for _, m := range w.members {
		if m.Role == gossip.Worker {
			workers = append(workers, hybrid.Worker{ID: m.ID, Slots: m.Slots})
		}
	}
	w.board.General = w.board.General[:0]
	for i, share := range w.settings.Shares(workers) {
		id := proto.NodeID(workers[i].ID)
		if share.Reserved < workers[i].Slots {
			w.board.General = append(w.board.General, id)
		}
		if id == w.id {
			w.core.SetShare(now, share, &w.out)
		}
	}
}

func (w *Worker) onValue(_ uint64, key string, value []byte) {
	var flag wire.Flag
	if !strings.HasPrefix(key, flagKey) || !w.decoded(key, value, &flag) {
		return
	}
	posted := worker.PostedFlag{Scheduler: flag.Owner, Flag: flag.Flag}
	w.step(func(now proto.Time) {
		w.board.Flags = slices.DeleteFunc(w.board.Flags, func(f worker.PostedFlag) bool { return f.Scheduler == posted.Scheduler })
		if posted.At = now; posted.Raised() {
			w.board.Flags = append(w.board.Flags, posted)
			w.core.FlagRaised(now, &posted, &w.out)
		}
	})
}

// steal dials the victim on demand. A request that cannot go is dropped, which costs only time.
func (w *Worker) steal(id proto.NodeID, request *proto.Steal) {
	p, known := w.victims[id]
	if p != nil {
		w.send(p, request)
	}
	victim := w.member(id)
	if known || victim == nil || w.closed {
		return
	}
	for _, other := range w.victims {
		if len(w.victims) >= maxVictims && other != nil {
			other.Close()
			break
		}
	}
	w.victims[id] = nil
	addr := victim.Addr
	w.background.Go(func() {
		defer w.step(func(proto.Time) { delete(w.victims, id) })
		l, hello, err := w.dialWorker(id, addr)
		if err != nil {
			w.log.Debug("cannot reach a worker to steal from", zap.String("addr", addr), zap.Error(err))
			return
		}
		w.own(l, func() {
			p := &peer{Link: l, hello: hello}
			w.step(func(proto.Time) {
				w.victims[id] = p
				w.send(p, request)
			})
			w.serveWorker(p)
		})
	})
}

func (w *Worker) dialWorker(id proto.NodeID, addr string) (*link.Link, *wire.Hello, error) {
	greeting := wire.Hello{Role: wire.Worker, ID: w.id, To: id}
	if other := w.neighbours[id]; other != nil {
		l := other.pipe()
		hello, err := l.Greet(greeting)
		return l, hello, err
	}
	return link.Dial(w.life, addr, w.cfg.credentials(), greeting)
}

func (w *Worker) serveWorker(p *peer) {
	// However it ends, a thief dials again when it needs to.
	_ = p.Serve(link.Watch{Patience: coresession.SchedulerTimeout}, func(messages []wire.Message) {
		w.step(func(now proto.Time) {
			for _, m := range messages {
				w.core.Receive(now, p.hello.ID, m, &w.out)
			}
		})
	})
}
