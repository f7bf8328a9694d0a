package sim

import (
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
)

// hosts has the latest boot of the daemon on each host, and stands in for gossip's list of members.
type hosts struct {
	f       *faulty
	workers []*workerDaemon
	owners  []*ownerDaemon                 // the central first, and any journal's leader last
	byID    map[proto.NodeID]*workerDaemon // those that live
	boots   int
	closing bool
}

func (h *hosts) bootAll() {
	h.byID = map[proto.NodeID]*workerDaemon{}
	for place := range h.f.cores.Workers {
		h.bootWorker(place)
	}
	h.divide()
	for place := range h.f.cores.Schedulers {
		h.bootOwner(place, 0)
	}
}

// newDaemon gives a boot an id that is unique, and in no order with the others.
func (h *hosts) newDaemon(title string, place int) daemon {
	h.boots++
	id := proto.NodeID(h.f.net.Uint64N(1<<16)<<32) + proto.NodeID(h.boots)
	name := fmt.Sprintf("%s-%d.%d", title, place+1, h.boots)
	h.f.net.note("%s starts, as %d", name, id)
	return daemon{process: process{net: h.f.net, name: name}, f: h.f, peer: session.Peer{ID: id}, timer: timer{alarm: proto.Never}}
}

func (h *hosts) bootWorker(place int) {
	w := newWorkerDaemon(h.newDaemon("worker", place), place)
	if place == len(h.workers) {
		h.workers = append(h.workers, w)
	}
	w.succeed(&h.workers[place].daemon)
	h.workers[place], h.byID[w.peer.ID] = w, w
	h.announce(&w.daemon)
}

// bootOwner starts a scheduler or, for a term, the journal's leader.
func (h *hosts) bootOwner(place int, term uint64) *ownerDaemon {
	title := "scheduler"
	if term > 0 {
		title = "leader"
	}
	o := newOwnerDaemon(h.newDaemon(title, place), place, term)
	if place == len(h.owners) {
		h.owners = append(h.owners, o)
	}
	o.succeed(&h.owners[place].daemon)
	h.owners[place] = o
	h.announce(&o.daemon)
	for _, other := range h.owners {
		o.meet(&other.daemon, h.f.net.delay)
	}
	for _, w := range h.workers {
		o.meet(&w.daemon, h.f.net.delay)
	}
	return o
}

func (h *hosts) announce(d *daemon) {
	for _, o := range h.owners {
		o.meet(d, h.f.net.gossip)
	}
}

func (h *hosts) restartWorker(place int) {
	if !h.closing {
		h.bootWorker(place)
		h.divide()
	}
}

func (h *hosts) forget(w *workerDaemon) { delete(h.byID, w.peer.ID) }

// divide shares the reserve among the workers that live.
func (h *hosts) divide() {
	alive := slices.DeleteFunc(slices.Clone(h.workers), func(w *workerDaemon) bool { return !w.alive() })
	members := make([]hybrid.Worker, len(alive))
	for i, w := range alive {
		members[i] = hybrid.Worker{ID: uint64(w.peer.ID), Slots: w.machine.Slots, Lends: w.machine.lends}
	}
	shares := h.f.cores.settings.Shares(members)
	var general []proto.NodeID
	for i, w := range alive {
		if shares[i].Reserved < w.machine.Slots {
			general = append(general, w.peer.ID)
		}
	}
	for i, w := range alive {
		w.setShare(shares[i], general)
	}
}

// gossip takes a rumour to each daemon apart.
func (h *hosts) gossip(from *daemon, r rumour) {
	if r.flag != nil {
		for _, w := range h.workers {
			from.whisper(&w.process, func() { w.hear(&r) })
		}
		return
	}
	for _, o := range h.owners {
		from.whisper(&o.process, func() { r.tell(o.f.now, o.peer.ID, o.core) })
	}
}

// close drains every worker for good.
func (h *hosts) close() {
	h.closing = true
	for _, w := range h.workers {
		w.drain()
	}
}

func (h *hosts) closed() bool { return len(h.byID) == 0 }

func (h *hosts) schedulers() []*ownerDaemon { return h.owners[:h.f.cores.Schedulers] }

func (h *hosts) anyWorker() *daemon    { return &pick(h.f.net.dice, h.workers...).daemon }
func (h *hosts) anyOwner() *daemon     { return &pick(h.f.net.dice, h.owners...).daemon }
func (h *hosts) anyScheduler() *daemon { return &pick(h.f.net.dice, h.schedulers()...).daemon }
func (h *hosts) anyDaemon() *daemon    { return pick(h.f.net.dice, h.anyWorker, h.anyOwner)() }

func (h *hosts) partition() bool {
	const largest = 20
	cut, n := &island{}, h.f.net
	for range 1 + n.IntN(min(largest, (len(h.workers)+len(h.schedulers()))/2)) {
		if d := h.anyDaemon(); d.island == nil {
			d.moveTo(cut)
		}
	}
	cut.review()
	n.after(n.outage(), cut.heal)
	return len(cut.processes) > 0
}
