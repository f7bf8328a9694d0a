package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/wire"
)

// machine is the worker as its node drives it.
type machine struct{ w *Worker }

// Tick waits a moment if it comes very late, as after Ctrl-Z, so that the commands that have ended
// meanwhile are noticed before their timeouts are.
func (m machine) Tick(now proto.Time) {
	const moment = 100 * time.Millisecond
	w := m.w
	if w.putOff == 0 && w.core.NextWake() < now-moment {
		w.putOff = now + moment
		return
	}
	w.putOff = 0
	w.core.Tick(now, &w.out)
}

func (m machine) NextWake() proto.Time { return max(m.w.core.NextWake(), m.w.putOff) }

func (m machine) Apply(proto.Time) {
	w := m.w
	for _, e := range w.out.Sends {
		if steal, ok := e.Message.(*proto.Steal); ok {
			w.thief.steal(e.To, steal)
		} else if p := w.Node.Links.To(e.To); p != nil {
			w.Node.Send(p, e.Message)
			w.core.Reuse(e.Message)
		}
	}
	for _, slot := range w.out.Vacated {
		w.slots.vacate(slot)
	}
	for _, a := range w.out.Starts {
		w.slots.start(a)
	}
	for _, a := range w.out.Suspends {
		w.slots.countSuspensions(a, 1)
	}
	for _, a := range w.out.Resumes {
		w.slots.countSuspensions(a, -1)
	}
	for _, a := range w.out.Kills {
		w.slots.kill(a)
	}
	for _, a := range w.out.Lowers {
		w.slots.lower(a)
	}
	w.memory.watchIfBusy()
	if w.out.OccupancyChanged {
		w.Member.Gossip.Publish(daemon.OccupancyKey, new(w.core.Occupancy()))
	}
	w.out.Reset()
}

func (w *Worker) accept(p *daemon.Peer) {
	switch p.Hello.Role {
	case wire.Scheduler:
		w.serveScheduler(p)
	case wire.Worker:
		p.SendHello(wire.Hello{Role: wire.Worker, ID: w.Node.ID})
		w.thief.serve(p)
	default:
		p.Refuse(job.Errorf(job.Invalid, "%s is a worker; give a scheduler's address", w.Addr()))
	}
}

func (w *Worker) serveScheduler(p *daemon.Peer) {
	told, err := settings.Parse(p.Hello.Settings)
	if err != nil {
		p.Refuse(job.Errorf(job.Invalid, "%v", err))
		return
	}
	w.Node.Step(func(now proto.Time) { w.greet(now, p, told) })
	w.schedulers.serve(p, func(messages []wire.Message) {
		w.Node.Step(func(now proto.Time) {
			w.slots.noteReader(p.Link)
			for i := 0; i < len(messages) && w.Node.Current(p); i++ {
				w.fromScheduler(now, p, messages[i])
			}
		})
	})
}

// greet answers a scheduler's hello with the attempts that it may adopt.
func (w *Worker) greet(now proto.Time, p *daemon.Peer, told proto.Settings) {
	if err := w.Node.Admit(p); err != nil {
		p.Abort(err)
		return
	}
	// The answer must be the first message, so what the core has to say until then goes nowhere.
	id := p.Hello.ID
	w.schedulers.unlink(now, w.Node.Links.To(id))
	w.cluster.configure(told)
	w.cluster.setShare(now, id, p.Hello.Share)
	machine{w}.Apply(now)

	w.Node.Register(p)
	w.info.Addr, w.info.Left = w.Addr(), w.departure.timeLeft(now)
	w.info.Stay = max(w.info.Stay, w.info.Left)
	w.Node.Send(p, &wire.Hello{Version: wire.Version, Role: wire.Worker, ID: w.Node.ID, Worker: w.info, Status: w.core.Status(), Held: w.core.Held(id)})
	w.core.SchedulerUp(id, &w.out)
	w.chunkers.resend(p)
	w.uploads.redirect(id)
	w.supplies.courier.askAgain(id)
	w.schedulers.chooseCentral(now)
}

func (w *Worker) fromScheduler(now proto.Time, p *daemon.Peer, m wire.Message) {
	switch m := m.(type) {
	case *wire.Welcome:
		w.schedulers.onWelcome(p)
		w.departure.welcomed = true
	case *wire.Parted:
		w.departure.onParted(p, m)
	case *wire.Share:
		w.cluster.setShare(now, p.Hello.ID, m)
	case *wire.Rouse:
		w.schedulers.doubtCentral(p)
	case *wire.AwaitHeir:
		w.core.AwaitHeir(now, p.Hello.ID, &w.out)
		machine{w}.Apply(now)
		w.Node.Send(p, &wire.AwaitingHeir{})
		w.schedulers.forget(now, p) // the owner hangs up, once it has read all this
	case *wire.ChunkAck:
		w.chunkers.onAck(m)
	case *proto.Located:
		w.supplies.courier.onLocated(m)
	case *proto.Discard:
		w.supplies.values.onDiscard(m)
	case *proto.Free:
		w.supplies.values.onFree(p.Hello.ID, m)
	case *wire.Describe:
		w.Node.Send(p, &wire.Description{Census: m.Census, Worker: w.describe()})
	case *wire.Leave:
		w.leave(now, "draining, as a client asked")
		w.Node.Send(p, &wire.Description{Census: m.Census, Worker: w.describe()})
	default:
		w.tally.countMessage(m)
		w.core.Receive(now, p.Hello.ID, m, &w.out)
		wire.Reuse(m)
	}
}

func (w *Worker) describe() job.Worker {
	self := daemon.DescribeWorker(&w.info, w.core.Status(), w.cluster.settings.Policy)
	self.TimeLeft = w.departure.timeLeft(w.Node.Clock())
	self.Lent, self.Paused = w.core.Lent(), w.core.Paused()
	self.Running, self.Long, self.Held = w.core.Running()-self.Lent, w.core.Occupancy().Long, w.core.ResourcesInUse()
	return self
}
