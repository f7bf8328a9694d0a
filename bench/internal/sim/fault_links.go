package sim

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// The times that the daemons keep to.
const (
	quietAfter        = 1200 * time.Millisecond
	workerPatience    = 2400 * time.Millisecond // a scheduler's, with any link
	schedulerPatience = 30 * time.Second        // a worker's
	shortestPause     = 5 * time.Millisecond    // between dials
	longestPause      = time.Second
)

// end is one end of a link. As with TCP, what cannot arrive yet waits, in order.
type end struct {
	at      *daemon
	far     *end
	inbox   line[func()]
	dialled bool
	pause   time.Duration // before it was dialled
	opened  bool          // the other's hello has come
	closed  bool
	lost    bool // nothing arrives any more
	silent  bool
	changes int // of silent
}

func (f *faults) dial(from, to *daemon, pause time.Duration) {
	f.later(from, pause, func() {
		near := &end{at: from, dialled: true, pause: pause}
		far := &end{at: to, far: near}
		near.far, from.ends, to.ends = far, append(from.ends, near), append(to.ends, far)
		f.send(near, func() { f.accept(far) })
		if f.listen(near); to.dead && !to.dark {
			f.hangUp(far)
		}
	})
}

func (f *faults) accept(e *end) {
	d, from := e.at, e.far.at
	if old := d.peers[from.id]; old != nil {
		if old.far.at.term > from.term {
			f.hangUp(e)
			return
		}
		if f.hangUp(old); d.worker != nil {
			f.unlink(old, false)
		}
	}
	f.open(e)
	if d.worker == nil {
		f.send(e, func() {
			f.open(e.far)
			f.chooseCentral(from)
		})
	} else {
		status, held := d.worker.Status(), d.worker.Held(from.id)
		f.send(e, func() {
			f.open(e.far)
			from.scheduler.WorkerUp(f.now, d.info, status, held, &f.out)
			f.carryOut(from)
		})
		d.worker.SchedulerUp(from.id, &f.workerOut)
	}
	f.chooseCentral(d)
}

func (f *faults) open(e *end) {
	f.note("%s links to %s", e.at.name, e.far.at.name)
	e.opened, e.at.peers[e.far.at.id] = true, e
	if e.at.term > 0 {
		f.propose(e.at, nil)
	}
}

// chooseCentral takes the lowest id among the centrals in reach.
func (f *faults) chooseCentral(d *daemon) {
	var central proto.NodeID
	if d.central {
		central = d.id
	}
	for id, e := range d.peers {
		if e.far.at.central && (central == 0 || id < central) {
			central = id
		}
	}
	if d.worker != nil {
		d.worker.SetCentral(f.now, central, &f.workerOut)
	} else {
		d.scheduler.SetCentral(f.now, central, &f.out)
	}
	f.carryOut(d)
}

// transmit sends a message over the link that is open now, even if it must wait for a commit.
func (f *faults) transmit(from *daemon, m proto.Envelope) {
	f.count(m.Message)
	receive := func(d *daemon) {
		if f.log != nil {
			f.note("%s > %s %T %+v", from.name, d.name, m.Message, m.Message)
		}
		f.receive(&d.node, from.id, m.Message)
	}
	if e := from.peers[m.To]; e != nil {
		f.letOut(from, func() { f.send(e, func() { receive(e.far.at) }) })
	} else if victim := f.byID[m.To]; victim != nil && from.worker != nil && reaches(from, victim) {
		f.later(victim, f.Delay, func() { receive(victim) })
	}
}

func (f *faults) send(e *end, arrive func()) {
	if !e.closed {
		delay := f.Delay + f.upTo(f.jitter)
		e.far.inbox.push(f.now+delay, arrive)
		f.after(delay, func() { f.read(e.far) })
	}
}

func (f *faults) read(e *end) {
	for e.inbox.next() <= f.now && !e.closed && !e.lost && e.at.awake() && reaches(e.at, e.far.at) {
		e.inbox.pop()()
	}
}

// hangUp closes an end. The other learns of that after what is on its way.
func (f *faults) hangUp(e *end) {
	f.send(e, func() { f.close(e.far, false) })
	if e.closed = true; e.far.closed {
		for _, gone := range []*end{e, e.far} {
			gone.at.ends = slices.DeleteFunc(gone.at.ends, func(other *end) bool { return other == gone })
		}
	}
}

// close is what a daemon does about a link that has ended.
func (f *faults) close(e *end, silent bool) {
	if e.closed {
		return
	}
	d, other := e.at, e.far.at
	f.hangUp(e)
	f.unlink(e, silent)
	switch {
	case !e.dialled:
	case e.opened:
		f.dial(d, other, shortestPause)
	case silent || !other.dead:
		f.dial(d, other, min(2*e.pause+shortestPause, longestPause))
	case other.worker != nil: // a refused dial proves death
		f.workerDown(d, other)
	}
}

func (f *faults) unlink(e *end, silent bool) {
	d, other := e.at, e.far.at
	if d.peers[other.id] != e {
		return
	}
	f.note("%s loses %s (silent: %v)", d.name, other.name, silent)
	delete(d.peers, other.id)
	switch {
	case d.worker != nil:
		d.worker.SchedulerAway(f.now, other.id, &f.workerOut)
		f.chooseCentral(d)
		f.later(d, 2*f.Delay, func() {
			if other.dead && !other.dark && other.term == 0 && reaches(d, other) {
				d.worker.SchedulerDown(f.now, other.id, &f.workerOut)
				f.carryOut(d)
			}
		})
	case other.worker == nil:
		d.scheduler.SchedulerDown(other.id)
		f.chooseCentral(d)
	case silent:
		f.workerDown(d, other)
	default:
		d.scheduler.WorkerAway(f.now, other.id, &f.out)
		f.carryOut(d)
	}
}

func (f *faults) workerDown(d, worker *daemon) {
	d.writtenOff[worker.id] = f.serial
	d.scheduler.WorkerDown(f.now, worker.id, &f.out)
	f.carryOut(d)
}

// reset loses what is on its way, and each end soon notices.
func (f *faults) reset(link *end) {
	for _, e := range []*end{link, link.far} {
		e.lost = true
		f.later(e.at, f.upTo(pick(f.dice, f.Delay, 100*time.Millisecond)), func() { f.close(e, false) })
	}
}

// silence loses all that a link carries, and tells neither end.
func (f *faults) silence(e *end) {
	e.lost, e.far.lost = true, true
	f.listen(e)
	f.listen(e.far)
}

// review follows a change in what some daemons can hear or say.
func (f *faults) review(daemons ...*daemon) {
	for _, d := range daemons {
		for _, near := range d.ends {
			for _, e := range []*end{near, near.far} {
				f.listen(e)
				f.after(f.upTo(f.Delay), func() { f.read(e) })
			}
		}
	}
}

// listen stands in for heartbeats: it sets their timers when an end's silence starts.
func (f *faults) listen(e *end) {
	d, other := e.at, e.far.at
	silent := e.lost || other.frozen || other.dark || !reaches(d, other)
	if silent == e.silent {
		return
	}
	e.silent = silent
	e.changes++
	changes := e.changes
	ifUnchanged := func(delay time.Duration, do func()) {
		f.later(d, delay, func() {
			if e.changes == changes && !e.closed {
				do()
			}
		})
	}
	setOverdue := func() {
		if d.peers[other.id] == e {
			d.scheduler.SetOverdue(f.now, other.id, silent, &f.out)
			f.carryOut(d)
		}
	}
	switch {
	case d.worker == nil && silent:
		ifUnchanged(quietAfter, setOverdue)
		ifUnchanged(workerPatience, func() { f.close(e, true) })
	case d.worker == nil:
		ifUnchanged(0, setOverdue)
	case silent:
		ifUnchanged(schedulerPatience, func() { f.close(e, true) })
	}
}
