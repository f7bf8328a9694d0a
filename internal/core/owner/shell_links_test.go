package owner

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

func (w *world) note(words ...string) {
	if w.log != nil {
		w.log("%v %s", w.now, strings.Join(words, " "))
	}
}

// connect opens a link from a scheduler. The other end is up first, and its hello leads the way.
func (w *world) connect(s, peer *node) {
	if s.dead || peer.dead {
		return
	}
	w.note("link", nodeName(s.id), nodeName(peer.id))
	l := &link{busy: map[proto.NodeID]proto.Time{}}
	peer.links[s.id] = l
	var status proto.WorkerStatus
	var held []proto.AttemptID
	if peer.worker != nil {
		status, held = peer.worker.Status(), peer.worker.Held(s.id)
	}
	w.carry(l, peer, func() {
		s.links[peer.id] = l
		if peer.worker != nil {
			w.step(s, func(out *effects) { s.scheduler.WorkerUp(w.now, &peer.info, status, held, &out.Outbox) })
		}
		w.chooseCentral(s)
	})
	if peer.worker != nil {
		w.step(peer, func(out *effects) { peer.worker.SchedulerUp(s.id, &out.worker) })
	}
	w.chooseCentral(peer)
}

// disconnect breaks a link. Each end learns of it in its own time, and then it opens again.
func (w *world) disconnect(s, peer *node) {
	l := peer.links[s.id]
	if l == nil || l.broken {
		return
	}
	w.note("break", nodeName(s.id), nodeName(peer.id))
	l.broken = true
	notice := pick(w, time.Millisecond, time.Second)
	w.after(w.upTo(notice), func() { w.unlink(s, peer.id) })
	w.after(w.upTo(notice), func() { w.unlink(peer, s.id) })
	w.after(notice+w.upTo(notice), func() { w.connect(s, peer) })
}

func (w *world) unlink(n *node, peer proto.NodeID) {
	w.note(nodeName(n.id), "loses", nodeName(peer))
	delete(n.links, peer)
	away := !w.oneIn(3)
	w.step(n, func(out *effects) {
		switch {
		case n.worker != nil && away:
			n.worker.SchedulerAway(w.now, peer, &out.worker)
		case n.worker != nil:
			n.worker.SchedulerDown(w.now, peer, &out.worker)
		case peer >= firstWorker && away:
			n.scheduler.WorkerAway(w.now, peer, &out.Outbox)
		case peer >= firstWorker:
			n.scheduler.WorkerDown(w.now, peer, &out.Outbox)
		default:
			n.scheduler.SchedulerDown(peer)
		}
	})
	w.chooseCentral(n)
}

func (w *world) chooseCentral(n *node) {
	id := n.central
	if id != n.id && n.links[id] == nil {
		id = 0
	}
	w.step(n, func(out *effects) {
		if n.worker != nil {
			n.worker.SetCentral(w.now, id, &out.worker)
		} else {
			n.scheduler.SetCentral(w.now, id, &out.Outbox)
		}
	})
}

// divide tells the workers their shares of the reserve, and whom they may steal from.
func (w *world) divide() {
	workers := w.workers()
	var members []hybrid.Worker
	for _, n := range workers {
		members = append(members, hybrid.Worker{ID: uint64(n.id), Slots: n.info.Slots, Lends: n.info.Lends})
	}
	general := map[proto.NodeID]bool{}
	for i, share := range w.settings.Shares(members) {
		n := workers[i]
		w.step(n, func(out *effects) { n.worker.SetShare(w.now, share, &out.worker) })
		if share.Reserved < n.info.Slots {
			general[n.id] = true
		}
	}
	for _, n := range workers {
		n.board.General = slices.Sorted(maps.Keys(general))
	}
}
