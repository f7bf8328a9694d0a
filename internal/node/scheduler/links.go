package scheduler

import (
	"errors"
	"io"
	"net"
	"reflect"

	"go.uber.org/zap"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

var errNewSettings = errors.New("the cluster's settings have changed")

// daemonLinks serves an owner's links to workers and to other schedulers, and tells the core who is in reach.
type daemonLinks struct {
	node   *daemon.Node
	member *daemon.Member
	core   *core.Scheduler
	out    *core.Outbox
	roster *roster
	tally  *tally
	handle func(now proto.Time, from *daemon.Peer, m wire.Message)

	hello    wire.Hello      // what the owner says of itself, with the founding record
	inForce  *proto.Settings // as its core has them
	division division
	central  proto.NodeID
	shut     bool // it opens no more links
	// rousedUntil keeps a flood of lost workers from rousing the others once for each.
	rousedUntil proto.Time
}

// greeting takes the lock. It is for any boot if to is zero.
func (ls *daemonLinks) greeting(to proto.NodeID) (hello wire.Hello) {
	ls.node.Read(func() {
		hello = ls.hello
		hello.Share = ls.division.of(to)
	})
	hello.To, hello.Addr = to, ls.member.Addr()
	return hello
}

// configure opens the links anew for another policy, which workers learn from the hello. They need no other setting.
func (ls *daemonLinks) configure(now proto.Time, founding wire.Settings, inForce *proto.Settings) {
	before := ls.inForce
	ls.hello.Settings, ls.inForce = founding, inForce
	if before.Policy != inForce.Policy {
		for _, p := range ls.node.Links.All() {
			p.Abort(errNewSettings)
			ls.unlink(now, p, false)
		}
	}
	if !reflect.DeepEqual(before, inForce) {
		ls.core.Configure(now, *inForce, ls.out)
	}
}

// serve serves a link to a daemon that was told the given settings, and returns why it ended.
func (ls *daemonLinks) serve(p *daemon.Peer, told wire.Settings) (cause error) {
	isWorker := p.Hello.Role == wire.Worker
	ls.node.Step(func(now proto.Time) { ls.open(now, p, told) })
	if isWorker {
		ls.node.Log.Debug("linked to a worker", zap.String("worker", p.Hello.Worker.Name))
	}
	defer ls.node.Step(func(now proto.Time) { ls.unlink(now, p, errors.Is(cause, link.ErrSilent)) })

	watch := link.Watch{
		Timeout: session.WorkerTimeout,
		OnQuiet: func(quiet bool) { ls.node.Step(func(now proto.Time) { ls.onQuiet(now, p, quiet) }) },
		// A worker waits long for a scheduler in any case, but other schedulers must soon replace a central.
		MayRest: func() bool { return isWorker },
	}
	cause = p.Serve(watch, func(messages []wire.Message) {
		ls.node.Step(func(now proto.Time) {
			for i := 0; i < len(messages) && ls.node.Current(p); i++ {
				ls.handle(now, p, messages[i])
			}
		})
	})
	if drained := errors.Is(cause, io.EOF) && p.Hello.Status.Draining; isWorker && !drained && !errors.Is(cause, net.ErrClosed) {
		ls.node.Step(func(now proto.Time) {
			ls.tally.countLostWorker()
			ls.suspectAll(now)
		})
		ls.node.Log.Warn("lost the link to a worker", zap.String("worker", p.Hello.Worker.Name), zap.Error(cause))
	}
	return cause
}

func (ls *daemonLinks) open(now proto.Time, p *daemon.Peer, told wire.Settings) {
	if ls.shut {
		p.Close()
		return
	}
	if told != ls.hello.Settings {
		p.Abort(errNewSettings)
		return
	}
	if err := ls.node.Admit(p); err != nil {
		p.Abort(err)
		return
	}
	ls.node.Register(p)
	if p.Hello.Role != wire.Worker {
		ls.chooseCentral(now)
		return
	}
	if share := ls.division.of(p.Hello.ID); share != nil { // it may have moved since the greeting
		ls.node.Send(p, share)
	}
	ls.core.WorkerUp(now, &p.Hello.Worker, p.Hello.Status, p.Hello.Held, ls.out)
	ls.node.Send(p, &wire.Welcome{})
	ls.roster.joined(p.Hello, ls.inForce.Policy)
}

func (ls *daemonLinks) reopen() { ls.shut = false }

// hangUp closes every link of an owner that has nothing running.
func (ls *daemonLinks) hangUp() {
	ls.shut = true
	for _, p := range ls.node.Links.All() {
		p.Close()
	}
}

// announceHeir has the workers send their last word, and keep all else. It reports whether there are any.
func (ls *daemonLinks) announceHeir() (someWorker bool) {
	ls.shut = true
	for _, p := range ls.node.Links.All() {
		if p.Hello.Role == wire.Worker {
			someWorker = true
			ls.node.Send(p, &wire.AwaitHeir{})
		} else {
			p.Close()
		}
	}
	return someWorker
}

// release drops a worker's link after its last word. The core is not told, so the attempts there stay granted.
func (ls *daemonLinks) release(p *daemon.Peer) {
	ls.node.Links.Close(p.Hello.ID, p, false)
	p.Close()
}

func (ls *daemonLinks) onQuiet(now proto.Time, p *daemon.Peer, quiet bool) {
	ls.core.SetOverdue(now, p.Hello.ID, quiet, ls.out)
	if quiet {
		ls.suspectAll(now)
	}
}

// suspectAll ends the rest of every link, since workers often go together. Or else one task would
// find the dead ones in turn, and be blamed for each.
func (ls *daemonLinks) suspectAll(now proto.Time) {
	if now >= ls.rousedUntil {
		ls.rousedUntil = now + session.WorkerTimeout
		ls.rouseAll()
	}
}

func (ls *daemonLinks) rouseAll() {
	for id := range ls.node.Links.All() {
		ls.node.Rouse(id)
	}
}

func (ls *daemonLinks) unlink(now proto.Time, p *daemon.Peer, silent bool) {
	id := p.Hello.ID
	loss := ls.node.Links.Close(id, p, silent)
	switch loss {
	case session.WorkerAway:
		ls.core.WorkerAway(now, id, ls.out)
	case session.WorkerDown:
		ls.workerDown(now, id)
	case session.SchedulerLost:
		ls.core.SchedulerDown(id)
		ls.chooseCentral(now)
	}
}

// workerDown gives a worker up.
func (ls *daemonLinks) workerDown(now proto.Time, id proto.NodeID) {
	ls.core.WorkerDown(now, id, ls.out)
	ls.roster.left(id)
}

func (ls *daemonLinks) chooseCentral(now proto.Time) {
	var self proto.NodeID
	if ls.hello.Central {
		self = ls.node.ID
	}
	central := ls.node.Links.Central(self)
	if central == ls.node.ID && ls.central != central {
		ls.rouseAll() // idle workers may not have missed the last one yet
	}
	ls.central = central
	ls.core.SetCentral(now, central, ls.out)
}
