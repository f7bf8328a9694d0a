package sim

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
)

// ownerDaemon is the shell around one boot of a scheduler, or one term of the journal's leader.
type ownerDaemon struct {
	daemon
	place int
	core  *owner.Scheduler
	out   owner.Outbox
	gate  *session.Gate[func()] // nil unless it is a leader
	desk  *desk
}

func newOwnerDaemon(d daemon, place int, term uint64) *ownerDaemon {
	o := &ownerDaemon{daemon: d, place: place}
	o.role, o.peer.Central = o, place == 0
	if term > 0 {
		o.peer.ID, o.peer.Term, o.gate = proto.JournalID(d.f.seed), term, &session.Gate[func()]{}
	}
	o.core, o.desk = d.f.cores.newScheduler(o.peer.ID, term), newDesk(o)
	o.chooseCentral()
	return o
}

// meet hears of another daemon within some time, and keeps a link to it if it is the one to dial.
func (o *ownerDaemon) meet(other *daemon, within time.Duration) {
	if other.alive() && session.Dials(o.peer, other.peer) {
		o.later(o.net.upTo(within), func() { o.dial(other, 0) })
	}
}

func (o *ownerDaemon) dial(other *daemon, pause time.Duration) {
	redial := func(pause time.Duration) { o.later(pause, func() { o.dial(other, pause) }) }
	e := o.connect(&other.process)
	o.serve(e, other.peer.ID, func(wasOpen, silent bool) {
		switch {
		case wasOpen:
			redial(session.DialPauses.First)
		case silent || other.alive():
			redial(session.DialPauses.After(pause))
		case other.peer.Worker: // a refused dial proves death
			o.workerDown(other.peer.ID)
		}
	})
	other.role.answer(e.far, o)
}

func (o *ownerDaemon) serve(e *end, id proto.NodeID, afterClose func(wasOpen, silent bool)) {
	e.serve(handler{
		timeout: session.WorkerTimeout,
		onMessage: func(m proto.Message) {
			o.core.Receive(o.f.now, id, m, &o.out)
			o.carryOut()
		},
		onQuiet: func(quiet bool) {
			if o.links.Current(id, e) {
				o.core.SetOverdue(o.f.now, id, quiet, &o.out)
				o.carryOut()
			}
		},
		onClose: func(silent bool) {
			loss := o.links.Close(id, e, silent)
			o.lose(id, loss)
			afterClose(loss != session.NoLoss, silent)
		},
	})
}

func (o *ownerDaemon) answer(e *end, from *ownerDaemon) {
	o.serve(e, from.peer.ID, func(_, _ bool) {})
	e.far.send(func() {
		if o.links.Deposed(from.peer) {
			e.hangUp()
			return
		}
		e.send(func() {
			from.open(e.far, o.peer)
			from.chooseCentral()
		})
		o.open(e, from.peer)
		o.chooseCentral()
	})
}

func (o *ownerDaemon) onWorkerHello(e *end, w *workerDaemon, status proto.WorkerStatus, held []proto.AttemptID) {
	o.open(e, w.peer)
	o.core.WorkerUp(o.f.now, w.info, status, held, &o.out)
	o.carryOut()
}

func (o *ownerDaemon) open(e *end, peer session.Peer) {
	o.net.note("%s links to %s", o.name, e.far.at.name)
	replaced := o.links.Open(peer, e)
	if replaced != nil {
		replaced.hangUp()
	}
	if o.gate != nil {
		o.gate.LinkOpened()
	}
}

func (o *ownerDaemon) lose(id proto.NodeID, loss session.Loss) {
	switch loss {
	case session.NoLoss:
	case session.WorkerAway:
		o.core.WorkerAway(o.f.now, id, &o.out)
		o.carryOut()
	case session.WorkerDown:
		o.workerDown(id)
	case session.SchedulerLost:
		o.core.SchedulerDown(id)
		o.chooseCentral()
	}
}

func (o *ownerDaemon) workerDown(id proto.NodeID) {
	o.desk.noteWriteOff(id)
	o.core.WorkerDown(o.f.now, id, &o.out)
	o.carryOut()
}

func (o *ownerDaemon) chooseCentral() {
	var self proto.NodeID
	if o.peer.Central {
		self = o.peer.ID
	}
	o.core.SetCentral(o.f.now, o.links.Central(self), &o.out)
	o.carryOut()
}

func (o *ownerDaemon) onTick() {
	o.core.Tick(o.f.now, &o.out)
	o.carryOut()
}

func (o *ownerDaemon) onDrain() { o.carryOut() }

func (o *ownerDaemon) onStop(polite bool) {
	if polite {
		o.desk.giveUp()
	}
}

func (o *ownerDaemon) restart() { o.f.hosts.bootOwner(o.place, 0) }

// say does something that others can see, by way of a leader's gate. A carryOut must follow.
func (o *ownerDaemon) say(do func()) {
	if o.gate == nil {
		do()
	} else {
		o.gate.Hold(do)
	}
}

// carryOut does what the last event asked for. Nothing that it calls steps a core.
func (o *ownerDaemon) carryOut() {
	for _, m := range o.out.Sends {
		o.f.monitor.count(m.Message)
		o.desk.noteGrants(m)
		if e := o.links.To(m.To); e != nil {
			o.say(func() { e.sendMessage(m.Message) })
		}
	}
	publish(o.peer.ID, o.core, &o.out, func(r rumour) { o.say(func() { o.f.hosts.gossip(&o.daemon, r) }) })
	o.desk.collect(&o.out)
	if o.out.Plan != nil {
		o.solve(o.out.Plan)
	}
	if o.gate != nil {
		o.gate.Record(o.out.Entries...)
		o.commit()
	}
	o.out.Reset()
	o.setTimer(o.core.NextWake())
	if o.draining && o.desk.unfinished == 0 {
		o.later(0, o.leave)
	}
}

func (o *ownerDaemon) commit() {
	if !o.gate.Due() {
		return
	}
	batches := slices.Collect(o.gate.Begin().Batches(int64(o.f.now)))
	o.f.journal.append(o, batches, func() {
		for _, do := range o.gate.Committed() {
			do()
		}
		o.commit()
	})
}

func (o *ownerDaemon) solve(request *central.PlanRequest) {
	o.f.cores.solve(request)
	delay := planDelay
	if o.f.scenario.slowPlans && o.net.oneIn(4) {
		delay = o.net.outage()
	}
	o.later(delay, func() {
		o.core.Planned(o.f.now, request, &o.out)
		o.carryOut()
	})
}
