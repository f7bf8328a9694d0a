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
	shelf   shelf
	lastAsk uint64
	asked   map[uint64]func(*proto.Located)
	// borrowers is the priorities of the leases that may have its reserve. A higher one may take their room.
	borrowers map[proto.JobRef]int
}

func newWorkerDaemon(d daemon, place int) *workerDaemon {
	w := &workerDaemon{daemon: d, place: place, machine: d.f.cores.machine(d.peer.ID, place), shelf: newShelf(), borrowers: map[proto.JobRef]int{}, asked: map[uint64]func(*proto.Located){}}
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
	w.shelf.unpin(id)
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
	switch m := m.(type) {
	case *proto.Free:
		w.shelf.free(from, m)
	case *proto.Located:
		if take := w.asked[m.Ask]; take != nil {
			delete(w.asked, m.Ask)
			take(m)
		}
	default:
		if hold, ok := m.(*proto.Hold); ok && hold.Terms.Borrows {
			w.borrowers[proto.JobRef{Owner: from, Job: hold.Job}] = hold.Terms.Priority
		}
		w.core.Receive(w.f.now, from, m, &w.out)
		w.carryOut()
	}
}

// tell is for the messages of the shell itself.
func (w *workerDaemon) tell(owner proto.NodeID, m proto.Message) {
	if e := w.links.To(owner); e != nil {
		e.sendMessage(m)
	}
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
	w.makeRoom()
	for _, a := range w.out.Starts {
		w.machine.outranked = a.Leased() || slices.ContainsFunc(w.running, func(x *execution) bool { return x.attempt.Priority < a.Priority }) ||
			w.outranksBorrower(a.Priority)
		w.running = append(w.running, execute(w, a))
		w.makeRoom()
	}
	for _, x := range w.running {
		if slices.Contains(w.out.Resumes, x.attempt) {
			x.resume()
		}
	}
	w.f.referee.checkBookings(w)
	w.out.Reset()
	w.setTimer(w.core.NextWake())
	if w.draining && w.core.Drained() {
		w.later(0, w.leave)
	}
}

// makeRoom kills and suspends. It may be called again, for the attempts that have started since.
func (w *workerDaemon) makeRoom() {
	for _, x := range w.running {
		if slices.Contains(w.out.Suspends, x.attempt) {
			x.suspend()
		}
		if slices.Contains(w.out.Kills, x.attempt) {
			x.kill()
		}
	}
}

func (w *workerDaemon) finish(x *execution, outcome proto.Outcome) {
	if outcome.Made != nil && x.attempt.OutcomeDue() {
		w.shelf.keep(pin{x.job, x.attempt.ID.Index}, outcome.Made.Values[0].Blob.Ref)
	}
	x.end(outcome)
	w.running = slices.DeleteFunc(w.running, func(other *execution) bool { return other == x })
	w.core.Finished(w.f.now, x.attempt, outcome, &w.out)
	w.carryOut()
}

func (w *workerDaemon) outranksBorrower(priority int) bool {
	for lease, theirs := range w.borrowers {
		if theirs < priority && w.core.Holds(lease) {
			return true
		}
	}
	return false
}
