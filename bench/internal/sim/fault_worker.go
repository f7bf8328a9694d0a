package sim

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// workerDaemon is the shell around one boot of a worker.
type workerDaemon struct {
	daemon
	place   int
	core    *worker.Worker
	out     worker.Outbox
	machine machine
	info    *proto.WorkerInfo
	board   worker.Board
	due     hybrid.Share // its share, once gossip has told it
	running []*execution
}

func newWorkerDaemon(d daemon, place int) *workerDaemon {
	w := &workerDaemon{daemon: d, place: place, machine: d.f.cores.machine(d.peer.ID, place)}
	w.role, w.peer.Worker = w, true
	w.core, w.info = d.f.cores.newWorker(&w.machine, w.name, &w.board)
	return w
}

func (w *workerDaemon) answer(e *end, from *ownerDaemon) {
	id := from.peer.ID
	e.serve(handler{
		timeout:   session.SchedulerTimeout,
		onMessage: func(m proto.Message) { w.receive(id, m) },
		onQuiet: func(quiet bool) {
			w.links.SetQuiet(id, e, quiet)
			w.chooseCentral()
		},
		onClose: func(bool) {
			if w.links.Current(id, e) {
				w.unlink(id, e)
				w.enquire(from, session.Enquiry{Scheduler: id, Since: w.f.now}, 0)
			}
		},
	})
	e.far.send(func() { w.onHello(e, from) })
}

func (w *workerDaemon) onHello(e *end, from *ownerDaemon) {
	id := from.peer.ID
	if w.links.Deposed(from.peer) {
		e.hangUp()
		return
	}
	if old := w.links.To(id); old != nil {
		old.hangUp()
		w.unlink(id, old)
	}
	w.links.Open(from.peer, e)
	status, held := w.core.Status(), w.core.Held(id)
	e.send(func() { from.onWorkerHello(e.far, w, status, held) })
	w.core.SchedulerUp(id, &w.out)
	w.chooseCentral()
}

func (w *workerDaemon) unlink(id proto.NodeID, e *end) {
	w.links.Close(id, e, false)
	w.core.SchedulerAway(w.f.now, id, &w.out)
	w.chooseCentral()
}

// enquire calls at the address of a scheduler whose link has closed, which takes a round trip.
func (w *workerDaemon) enquire(after *ownerDaemon, q session.Enquiry, pause time.Duration) {
	w.later(pause+2*w.net.delay, func() {
		found, linked := session.Unreachable, w.links.To(q.Scheduler) != nil
		if after.life == dead && w.reaches(&after.process) {
			found = session.Gone
		}
		if q.Down(found, linked) {
			w.core.SchedulerDown(w.f.now, q.Scheduler, &w.out)
			w.carryOut()
		}
		if q.GoesOn(w.f.now, w.core.Awaits(q.Scheduler), linked) {
			w.enquire(after, q, session.EnquiryPauses.After(pause))
		}
	})
}

func (w *workerDaemon) chooseCentral() {
	w.core.SetCentral(w.f.now, w.links.Central(0), &w.out)
	w.carryOut()
}

func (w *workerDaemon) receive(from proto.NodeID, m proto.Message) {
	w.core.Receive(w.f.now, from, m, &w.out)
	w.carryOut()
}

func (w *workerDaemon) hear(flag *rumour) {
	if raised := flag.pin(w.f.now, &w.board); raised != nil {
		w.core.FlagRaised(w.f.now, raised, &w.out)
		w.carryOut()
	}
}

// setShare takes the workers that have general slots, and this one's share, which it hears of in its own time.
func (w *workerDaemon) setShare(share hybrid.Share, general []proto.NodeID) {
	w.board.General = general
	if share == w.due {
		return
	}
	w.due = share
	w.later(w.net.upTo(w.net.gossip), func() {
		w.machine.share = w.due
		w.core.SetShare(w.f.now, w.due, &w.out)
		w.carryOut()
	})
}

func (w *workerDaemon) onTick() {
	w.core.Tick(w.f.now, &w.out)
	w.carryOut()
}

func (w *workerDaemon) onDrain() {
	w.core.Drain(w.f.now, &w.out)
	w.carryOut()
}

func (w *workerDaemon) onStop(bool) {
	for _, x := range w.running {
		x.end(proto.Outcome{State: job.Failed})
	}
	w.f.hosts.forget(w)
}

func (w *workerDaemon) restart() { w.f.hosts.restartWorker(w.place) }

// carryOut does what the last event asked for. Nothing that it calls steps a core.
func (w *workerDaemon) carryOut() {
	for _, m := range w.out.Sends {
		w.f.monitor.count(m.Message)
		if e := w.links.To(m.To); e != nil {
			e.sendMessage(m.Message)
		} else if other := w.f.hosts.byID[m.To]; other != nil && w.reaches(&other.process) { // thieves dial on demand
			other.later(w.net.delay, func() { other.receive(w.peer.ID, m.Message) })
		}
	}
	if w.out.OccupancyChanged {
		w.f.hosts.gossip(&w.daemon, rumour{from: w.peer.ID, occupancy: w.core.Occupancy()})
	}
	for _, a := range w.out.Starts {
		w.running = append(w.running, execute(w, a))
	}
	for _, a := range w.out.Kills {
		w.running[slices.IndexFunc(w.running, func(x *execution) bool { return x.attempt == a })].kill()
	}
	w.out.Reset()
	w.setTimer(w.core.NextWake())
	if w.draining && w.core.Drained() {
		w.later(0, w.leave)
	}
}

func (w *workerDaemon) finish(x *execution, outcome proto.Outcome) {
	x.end(outcome)
	w.running = slices.DeleteFunc(w.running, func(other *execution) bool { return other == x })
	w.core.Finished(w.f.now, x.attempt, outcome, &w.out)
	w.carryOut()
}

// execution is an attempt in a slot.
type execution struct {
	worker  *workerDaemon
	attempt *worker.Attempt
	job     proto.JobRef
	dossier *dossier
	state   executionState
}

type executionState uint8

const (
	executing executionState = iota
	dying                    // it was killed, and ends in a moment
	over
)

// execute runs an attempt until its time is up, or a moment after it is killed.
func execute(w *workerDaemon, a *worker.Attempt) *execution {
	d, index := w.f.referee.dossierOf(&a.Task), a.ID.Index
	x := &execution{worker: w, attempt: a, job: proto.JobRef{Owner: a.Owner, Job: a.ID.Job}, dossier: d}
	w.net.note("%s starts task %d of job %d", w.name, index, d.number)
	outcome := proto.Outcome{State: job.Succeeded, Ran: w.f.monitor.start(&w.machine, a, d.number), Output: d.output(index, w.peer.ID, a.ID.Number)}
	d.noteStart(x)
	if d.fails(index) {
		outcome.State, outcome.Fault = job.Failed, &job.Fault{Code: job.FaultError}
	}
	w.later(outcome.Ran, func() {
		switch {
		case x.state != executing:
		case d.kills(index):
			w.net.note("task %d of job %d kills %s", index, d.number, w.name)
			w.f.referee.noteKill()
			w.crash()
		default:
			w.finish(x, outcome)
		}
	})
	return x
}

func (x *execution) kill() {
	if w := x.worker; x.state == executing {
		x.state = dying
		w.later(w.net.upTo(100*time.Millisecond), func() { w.finish(x, proto.Outcome{State: job.Failed}) })
	}
}

func (x *execution) end(outcome proto.Outcome) {
	x.state = over
	x.worker.f.monitor.stop(&x.worker.machine, x.attempt, x.dossier.number, outcome.State == job.Succeeded)
	x.dossier.noteEnd(x, outcome)
}
