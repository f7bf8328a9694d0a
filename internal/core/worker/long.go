package worker

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

// vacancies is the room that the central counts on.
type vacancies struct {
	slots     [2]int // by kind
	resources job.Resources
}

// longWork is a worker's dealings with the central, and with short work stuck behind long.
type longWork struct {
	occupancy   proto.Occupancy
	reported    *proto.Occupancy // a copy, which reports share
	central     proto.NodeID
	announced   vacancies
	loadChanged bool

	longMap        proto.LongMap
	longMapVersion uint64
	maySteal       bool
	scratch        []hybrid.Waiting
}

// Occupancy is the long tasks to gossip.
func (w *Worker) Occupancy() proto.Occupancy { return w.occupancy }

func (w *Worker) sharedOccupancy() *proto.Occupancy {
	if w.reported == nil || w.reported.Version != w.occupancy.Version {
		w.reported = new(w.occupancy)
	}
	return w.reported
}

// SetCentral names the linked scheduler that places long tasks, or zero for none.
func (w *Worker) SetCentral(now proto.Time, id proto.NodeID, out *Outbox) {
	if id != w.central {
		w.central, w.announced, w.loadChanged = id, vacancies{}, w.occupancy.Long > 0
		w.settle(now, out)
	}
}

// onPlace takes a reservation for long tasks. One that counted on a free slot is declined if short
// work has taken that meanwhile, so that it does not wait here while another worker is idle.
func (w *Worker) onPlace(now proto.Time, central *owner, p *proto.Place, out *Outbox) {
	tasks := p.Tasks
	if w.policy.Pooled {
		kind := freeSlot
		if p.Guaranteed {
			kind = guaranteedSlot
		} else {
			tasks = min(tasks, w.unasked().Per(p.Kind).General)
		}
		w.announced.slots[kind] = max(0, w.announced.slots[kind]-p.Tasks*p.Kind.Width())
		w.announced.resources = w.announced.resources.Plus(p.Kind.Amounts(), -p.Tasks)
	}
	o := w.owner(p.Owner)
	if !w.policy.Pooled && (o == nil || w.draining) {
		tasks = 0
	}
	if tasks < p.Tasks {
		declined := &proto.Place{Owner: p.Owner, Group: p.Group, Tasks: p.Tasks - tasks, Mean: p.Mean}
		out.Send(central.id, &proto.Vacancy{Declined: declined, Occupancy: w.sharedOccupancy()})
	}
	if p.Guaranteed {
		// If long tasks have filled the share meanwhile, it would wait for them, and then pass better-ranked work.
		tasks = min(tasks, w.share.Guaranteed-w.longLoad(now).Tasks)
	}
	if p.MapVersion > 0 {
		w.longMap, w.longMapVersion = p.Map, p.MapVersion
	}
	if o != nil && tasks > 0 && !w.draining {
		w.meet(p.Kind)
		w.queue.Add(reservation{
			owner: o, group: p.Group, kind: p.Kind, want: proto.WantOf(proto.LongLane, tasks), rank: probe.Rank{Due: now}, mean: p.Mean, siblings: p.Siblings,
		})
	}
}

// tellCentral speaks only when the central knows of less room than there is. It is not told when
// short tasks take that room, so they cost it no messages.
func (w *Worker) tellCentral(now proto.Time, out *Outbox) {
	if w.central == 0 || w.draining || !w.policy.Classes {
		return
	}
	if !w.policy.Pooled {
		if w.loadChanged {
			w.loadChanged = false
			load := w.longLoad(now)
			out.Send(w.central, &load)
		}
		return
	}
	offer := w.unasked()
	room, resources := offer.Room, offer.Free
	free := max(0, room.General-w.announced.slots[freeSlot])
	var more job.Resources
	if room.General > 0 && !slices.Equal(resources, w.announced.resources) {
		more = resources.Plus(w.announced.resources, -1)
	}
	guaranteed := w.share.Guaranteed - w.announced.slots[guaranteedSlot]
	if guaranteed > 0 {
		guaranteed = max(0, guaranteed-w.longLoad(now).Tasks)
	}
	if free > 0 || guaranteed > 0 || len(more) > 0 {
		w.announced.resources = w.announced.resources.Plus(more, 1)
		w.announced.slots[freeSlot] += free
		w.announced.slots[guaranteedSlot] += guaranteed
		out.Send(w.central, &proto.Vacancy{Free: free, Guaranteed: guaranteed, Resources: more})
	}
}

// longLoad is the long work that runs, is claimed or is queued here.
func (w *Worker) longLoad(now proto.Time) (load proto.LongLoad) {
	add := func(tasks int, each time.Duration) {
		load.Tasks += tasks
		load.Work += time.Duration(tasks) * each
	}
	for _, a := range w.attempts {
		if a.running && a.Lane == proto.LongLane {
			add(1, max(0, a.mean-(now-a.started)))
		}
	}
	for _, c := range w.claims {
		if c.long {
			add(c.holds, c.mean)
		}
	}
	for _, r := range w.queue.All() {
		add(r.want[proto.LongLane], r.mean)
	}
	return load
}

// refuses reports whether a short reservation here would wait behind long work.
func (w *Worker) refuses() bool { return w.share.Reserved == 0 && w.longLoad(0).Tasks >= w.total }

func (w *Worker) stealIfIdle(out *Outbox) {
	if w.maySteal && w.policy.Steals && len(w.queue.All()) == 0 && w.Idle() {
		w.passSteal(&proto.Steal{Thief: w.id, Tries: stealTries}, out)
	}
	w.maySteal = false
}

func (w *Worker) passSteal(steal *proto.Steal, out *Outbox) {
	for general := w.board.General; steal.Tries > 0 && len(general) > 0; {
		steal.Tries--
		if victim := general[w.rng.IntN(len(general))]; victim != w.id && victim != steal.Thief {
			out.Send(victim, steal)
			return
		}
	}
}

func (w *Worker) onSteal(steal *proto.Steal, out *Outbox) {
	from, to := hybrid.Stealable(w.waiting(), w.occupancy.Long > 0)
	if from == to {
		w.passSteal(&proto.Steal{Thief: steal.Thief, Tries: min(steal.Tries, stealTries)}, out)
		return
	}
	at := -1
	w.queue.Remove(func(r *reservation) bool {
		if at++; at < from || at >= to {
			return false
		}
		out.Send(r.owner.id, &proto.Moved{Group: r.group, Count: r.want.Total(), Thief: steal.Thief})
		return true
	})
}
