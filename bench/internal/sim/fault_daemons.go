package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
)

// daemon is one boot of a node.
type daemon struct {
	node
	name    string
	place   int // in faults.workers or faults.owners
	dead    bool
	dark    bool // its host has died with it, so nothing even refuses
	frozen  bool
	backlog []func() // what fell due while it was frozen
	island  *island
	ends    []*end                // of the links that either side still has
	peers   map[proto.NodeID]*end // the ends that are open

	info     *proto.WorkerInfo
	board    worker.Board
	due      hybrid.Share // its share, once gossip has told it
	draining bool
	kills    map[*worker.Attempt]func()

	central    bool
	tenures    map[proto.JobID]*tenure
	writtenOff map[proto.NodeID]int // by worker, the serial at which it was last reported down
	leadership
}

func (d *daemon) awake() bool { return !d.dead && !d.frozen }

// on does something in a daemon: now, when it thaws, or never.
func (f *faults) on(d *daemon, do func()) {
	if d.awake() {
		do()
	} else if !d.dead {
		d.backlog = append(d.backlog, do)
	}
}

func (f *faults) later(d *daemon, delay time.Duration, do func()) {
	f.after(delay, func() { f.on(d, do) })
}

// boot puts a new daemon on a host. Its id is unique, and in no order with the others.
func (f *faults) boot(hosts []*daemon, place int, role string) *daemon {
	f.boots++
	d := &daemon{name: fmt.Sprintf("%s-%d.%d", role, place+1, f.boots), place: place, peers: map[proto.NodeID]*end{}}
	d.node = node{id: proto.NodeID(f.Uint64N(1<<16)<<32) + proto.NodeID(f.boots), alarm: proto.Never, wake: proto.Never, daemon: d}
	if old := hosts[place]; old != nil && old.island != nil {
		old.island.add(d)
	}
	hosts[place] = d
	f.note("%s starts, as %d", d.name, d.id)
	return d
}

func (f *faults) bootWorker(place int) {
	d := f.boot(f.workers, place, "worker")
	f.settle(&d.node, place)
	d.info, d.kills, f.byID[d.id] = f.makeWorker(&d.node, d.name, &d.board), map[*worker.Attempt]func(){}, d
	f.announce(d)
}

func (f *faults) bootScheduler(place int) {
	d := f.boot(f.owners, place, "scheduler")
	d.central = place == 0
	f.startOwner(d)
	if d.central {
		f.announce(d)
	}
}

// announce has the schedulers dial a new worker or central, as each hears of it.
func (f *faults) announce(d *daemon) {
	for _, owner := range f.owners {
		if owner != nil && owner != d {
			f.dial(owner, d, f.upTo(f.Gossip))
		}
	}
}

func (f *faults) startOwner(d *daemon) {
	d.tenures, d.writtenOff = map[proto.JobID]*tenure{}, map[proto.NodeID]int{}
	f.makeScheduler(&d.node, d.term)
	f.chooseCentral(d)
	for _, other := range slices.Concat(f.owners[:1], f.workers) {
		if other != d && !other.dead {
			f.dial(d, other, f.upTo(f.Delay))
		}
	}
}

// divide shares the reserve among the workers that live. Each hears of its share in its own time.
func (f *faults) divide() {
	alive := slices.DeleteFunc(slices.Clone(f.workers), func(d *daemon) bool { return d.dead })
	members := make([]hybrid.Worker, len(alive))
	for i, d := range alive {
		members[i] = hybrid.Worker{ID: uint64(d.id), Slots: d.host.Slots}
	}
	var general []proto.NodeID
	for i, share := range f.settings.Shares(members) {
		d := alive[i]
		if share.Reserved < d.host.Slots {
			general = append(general, d.id)
		}
		if share != d.due {
			d.due = share
			f.later(d, f.upTo(f.Gossip), func() {
				d.share = d.due
				d.worker.SetShare(f.now, d.share, &f.workerOut)
				f.carryOut(d)
			})
		}
	}
	for _, d := range alive {
		d.board.General = general
	}
}

// crash kills a daemon, now and then with its host, and starts another in its place after a while.
func (f *faults) crash(d *daemon) bool {
	if d.dead {
		return false
	}
	outage := f.outage()
	if f.oneIn(3) {
		f.stop(d, outage)
	} else {
		f.stop(d, 0)
	}
	f.restart(d, outage)
	return true
}

// stop ends a daemon. Its links close once its host has been dark for the given time.
func (f *faults) stop(d *daemon, dark time.Duration) {
	f.note("%s stops, and is dark for %v", d.name, dark)
	d.dead, d.dark, d.frozen, d.backlog = true, dark > 0, false, nil
	f.executions -= d.busy
	for a := range d.kills {
		if o, index := f.taskOf(&a.Task); f.meter != nil {
			f.meterStop(&d.node, o.number, index, false)
		}
	}
	delete(f.byID, d.id)
	f.review(d)
	f.after(dark, func() {
		d.dark = false
		for _, e := range slices.Clone(d.ends) {
			f.hangUp(e)
		}
	})
	if d.worker == nil && d.term == 0 {
		f.after(min(dark, workerPatience), func() { f.failOver(d) })
	}
}

func (f *faults) restart(d *daemon, outage time.Duration) {
	f.after(outage, func() {
		if d.worker == nil {
			f.bootScheduler(d.place)
		} else if !f.closing {
			f.bootWorker(d.place)
			f.divide()
		}
	})
}

// freeze stops a daemon for a while, after which it catches up in any order that its links allow.
func (f *faults) freeze(d *daemon) bool {
	if !d.awake() {
		return false
	}
	f.note("%s freezes", d.name)
	d.frozen = true
	f.review(d)
	f.after(f.outage(), func() {
		f.note("%s thaws", d.name)
		backlog := d.backlog
		d.frozen, d.backlog = false, nil
		f.review(d)
		for _, do := range append(backlog, func() { f.setTimer(&d.node, d.wake) }) {
			f.later(d, f.upTo(f.Delay), do)
		}
	})
	return true
}

func (f *faults) drain(d *daemon) bool {
	if d.dead {
		return false
	}
	f.on(d, func() {
		if !d.draining {
			f.note("%s drains", d.name)
			if d.draining = true; d.worker != nil {
				d.worker.Drain(f.now, &f.workerOut)
			}
			f.carryOut(d)
		}
	})
	return true
}

// stopPolitely drains a daemon as a signal does, and ends it if that takes too long.
func (f *faults) stopPolitely(d *daemon) bool {
	if d.dead || d.draining {
		return false
	}
	f.drain(d)
	f.later(d, f.outage(), func() { f.leave(d) })
	return true
}

func (f *faults) leave(d *daemon) {
	f.stop(d, 0)
	f.restart(d, f.outage())
}

// carryOut does what a daemon's last event asked for. Nothing that it calls steps a core.
func (f *faults) carryOut(d *daemon) {
	if len(f.out.Entries) > 0 {
		f.propose(d, slices.Clone(f.out.Entries))
	}
	for _, e := range f.sends() {
		f.noteGrants(d, e)
		f.transmit(d, e)
	}
	f.publish(&d.node, func(r rumour) { f.letOut(d, func() { f.whisper(d, r) }) })
	if d.worker == nil {
		f.collect(d)
		f.solve(&d.node)
		f.setTimer(&d.node, d.scheduler.NextWake())
		f.out.Reset()
		f.workerOut.Reset()
		if d.draining && len(d.tenures) == 0 {
			f.later(d, 0, func() { f.leave(d) })
		}
		return
	}
	for _, a := range f.workerOut.Starts {
		f.execute(d, a)
	}
	for _, a := range f.workerOut.Kills {
		d.kills[a]()
	}
	f.setTimer(&d.node, d.worker.NextWake())
	f.out.Reset()
	f.workerOut.Reset()
	if d.draining && d.worker.Drained() {
		f.later(d, 0, func() { f.leave(d) })
	}
}
