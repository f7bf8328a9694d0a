package worker

import (
	"context"
	"errors"
	"io"
	"net"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// schedulerLinks tells the core which schedulers are in reach, and looks for those that are not.
type schedulerLinks struct {
	member   *daemon.Member
	node     *daemon.Node
	core     *core.Worker
	out      *core.Outbox
	cluster  *cluster
	supplies *supplies
	// welcomed has the schedulers that have taken this worker in, over their present link.
	welcomed map[proto.NodeID]bool
}

// serve passes a scheduler's messages to handle, until its link ends.
func (s *schedulerLinks) serve(p *daemon.Peer, handle func([]wire.Message)) {
	defer s.node.Step(func(now proto.Time) { s.onEnd(now, p) })
	watch := link.Watch{Timeout: session.SchedulerTimeout, MayRest: func() bool { return s.runsNothingOf(p.Hello.ID) }, OnQuiet: func(quiet bool) {
		s.node.Step(func(now proto.Time) {
			s.node.Links.SetQuiet(p.Hello.ID, p, quiet)
			s.chooseCentral(now)
		})
	}}
	cause := p.ServeErrands(watch, handle)
	if !errors.Is(cause, net.ErrClosed) && !errors.Is(cause, io.EOF) {
		s.node.Log.Warn("lost the link to a scheduler", zap.String("scheduler", p.Hello.Addr), zap.Error(cause))
	}
}

func (s *schedulerLinks) runsNothingOf(owner proto.NodeID) (idle bool) {
	s.node.Read(func() { idle = len(s.core.Held(owner)) == 0 && !s.core.Leases(owner) })
	return idle
}

func (s *schedulerLinks) onWelcome(p *daemon.Peer) {
	s.welcomed[p.Hello.ID] = true
	s.core.Welcomed(p.Hello.ID)
	s.doubtCentral(p)
}

func (s *schedulerLinks) hasWelcomed(id proto.NodeID) bool { return s.welcomed[id] }

// doubtCentral rouses the central when another speaks up, which may have taken over from it.
func (s *schedulerLinks) doubtCentral(speaker *daemon.Peer) {
	if central := s.node.Links.Central(0); speaker.Hello.Central && central != speaker.Hello.ID {
		s.node.Rouse(central)
	}
}

func (s *schedulerLinks) chooseCentral(now proto.Time) {
	s.core.SetCentral(now, s.node.Links.Central(0), s.out)
}

// unlink hangs up on a scheduler, unless the link is nil or has been replaced. Its attempts go on for a while.
func (s *schedulerLinks) unlink(now proto.Time, p *daemon.Peer) {
	if p == nil || !s.node.Current(p) {
		return
	}
	p.Abort(daemon.ErrReplaced)
	s.forget(now, p)
}

// forget stops using a scheduler's current link.
func (s *schedulerLinks) forget(now proto.Time, p *daemon.Peer) {
	id := p.Hello.ID
	s.node.Links.Close(id, p, false)
	delete(s.welcomed, id)
	s.supplies.values.unlink(id)
	s.supplies.returns.interrupt(id)
	s.core.SchedulerAway(now, id, s.out)
	s.cluster.setShare(now, id, nil)
	s.chooseCentral(now)
}

func (s *schedulerLinks) onEnd(now proto.Time, p *daemon.Peer) {
	id := p.Hello.ID
	s.unlink(now, p)
	switch {
	case s.node.Closed(), s.node.Linked(id):
	case p.Hello.Addr == "": // it is in this process, and has stopped
		s.core.SchedulerDown(now, id, s.out)
	default:
		s.member.Gossip.Doubt(p.Hello.Host)
		s.node.Go(func() { s.enquire(session.Enquiry{Scheduler: id, Since: now}, p.Hello.Host, p.Hello.Addr) })
		if s.node.Links.Len() == 0 {
			s.node.Go(s.rejoin)
		}
	}
}

// rejoin asks the seeds at once. A scheduler that restarts knows nobody, and gossip takes seconds
// to miss the old one.
func (s *schedulerLinks) rejoin() {
	ctx, cancel := context.WithTimeout(s.node.Life, session.SchedulerTimeout)
	defer cancel()
	_ = s.member.Join(ctx) // gossip goes on trying by itself
}

// enquire calls at the address of a scheduler whose link has closed, and gossips with any stranger
// that it finds there.
func (s *schedulerLinks) enquire(e session.Enquiry, host proto.NodeID, addr string) {
	id := e.Scheduler
	for pause := session.EnquiryPauses.First; ; pause = session.EnquiryPauses.After(pause) {
		hello, err := daemon.Visit(s.node.Life, addr, s.member.Credentials())
		var stranger, goOn bool
		s.node.Step(func(now proto.Time) {
			if e.Down(daemon.Find(host, hello, err), s.node.Linked(id)) {
				s.core.SchedulerDown(now, id, s.out)
			}
			stranger = err == nil && s.cluster.member(hello.ID) == nil
			goOn = e.GoesOn(now, s.core.Awaits(id), s.node.Linked(id))
		})
		if stranger {
			_ = s.member.Gossip.Join(hello.Gossip) // the next turn tries again
		}
		if !goOn {
			return
		}
		if err := daemon.Pause(s.node.Life, pause); err != nil {
			return
		}
	}
}
