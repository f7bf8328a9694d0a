package worker

import (
	"cmp"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Receive handles a message from a scheduler, or a Steal from a worker.
func (w *Worker) Receive(now proto.Time, from proto.NodeID, m proto.Message, out *Outbox) {
	if steal, ok := m.(*proto.Steal); ok {
		w.stealing.onSteal(steal, out)
		return
	}
	o := w.owners.findLinked(from)
	if o == nil {
		return
	}
	switch m := m.(type) {
	case *proto.Probe:
		w.onProbe(now, o, m, out)
	case *proto.Grant:
		w.onGrant(now, o, m, out)
	case *proto.Cancel:
		w.queue.withdraw(o, m.Group, 0)
	case *proto.Stop:
		w.writeOff(o, func(id proto.AttemptID) bool { return id.Job == m.Job }, out)
	case *proto.Settled:
		w.onSettled(o, m.Attempts, out)
	case *proto.Supersede:
		w.onSupersede(o, m, out)
	case *proto.Withhold:
		w.queue.withhold(now, o, &m.Reservation)
	case *proto.Hold:
		w.leases.onHold(o, m, out)
	case *proto.Run:
		w.onRun(now, o, m, out)
	case *proto.Place:
		w.onPlace(now, o, m, out)
	}
	w.endEvent(now, out)
}

// onProbe keeps a place in the queue. A carried task starts if a slot is free, which also means
// that nothing in the queue could use it; otherwise it is handed back and waited for.
func (w *Worker) onProbe(now proto.Time, o *owner, p *proto.Probe, out *Outbox) {
	if refusal := w.protocol.refusal(now, p); refusal != nil {
		out.Send(o.id, refusal)
		return
	}
	r := p.Reservation
	w.queue.noteTenant(r.Kind)
	w.accept(now, o, &r, p.Tasks, &claim{}, out)
	if r.Narrow && r.Want.Total() > 0 && w.capacity.offer().Per(r.Kind).Slots == 0 {
		w.occupancy.markSought(now, out)
	}
	w.queue.put(now, o, &r, uselessOffers{})
}

// onGrant starts the tasks that answer a claim. If that has expired, its slots may have gone to others.
func (w *Worker) onGrant(now proto.Time, o *owner, g *proto.Grant, out *Outbox) {
	answered := w.claims.answer(now, o)
	if len(g.Settled) > 0 {
		w.onSettled(o, g.Settled, out)
	}
	r := g.Reservation
	if r.Group.IsBacklog() || len(g.Tasks) > 0 {
		w.queue.noteTenant(r.Kind)
	}
	w.accept(now, o, &r, g.Tasks, &answered, out)
	if !r.Group.IsBacklog() {
		r.Want = g.Reservation.Want // it is for the owner to offer a group's returned tasks again
	}
	if w.protocol.renews(r.Group) {
		w.queue.renew(now, o, &r, &answered, len(g.Tasks) == 0)
	}
	if len(g.Tasks) == 0 {
		w.protocol.seekWork()
	}
}

// accept starts the tasks that fit. It hands the others back, and adds them to what the reservation wants.
// Tasks that were granted ahead wait, provided that one before them has a slot to pass on.
func (w *Worker) accept(now proto.Time, o *owner, r *proto.Reservation, tasks []proto.Assignment, answered *claim, out *Outbox) {
	from := source{owner: o, kind: r.Kind, bid: answered.bid, tiny: slices.ContainsFunc(tasks, func(t proto.Assignment) bool { return t.Ahead })}
	if answered.holds > 0 {
		from.mean = answered.mean
	}
	// Room that is withheld for a large task is open only to a claim that still held it, and to a secluded task.
	entitled := answered.holds > 0 || r.Kind.SecludedFor() != 0
	fits := func(t *proto.Assignment) bool {
		offer, kind := w.capacity.offer(), cmp.Or(t.Kind, r.Kind)
		if from.bid != nil {
			offer = w.bids.offerTo(now, from.kind, from.bid)
		} else if w.queue.withholding && !entitled {
			offer = w.queue.unwithheld()
		}
		return w.quiet.allows(now, kind) && offer.Per(kind).ForLane(t.Lane) > 0
	}
	var ahead []proto.Assignment
	if from.tiny {
		ahead = w.batches.newBuffer(len(tasks))
	}
	started := 0
	for i := range tasks {
		switch t := &tasks[i]; {
		case o.superseded != nil && o.superseded[t.ID.Job]:
			w.owners.reportStopped(o, t.ID)
		case t.Ahead && started > 0:
			ahead = append(ahead, *t)
		// Claims for different kinds of room may overlap. If each kept the other's task out, neither would ever start.
		case !t.Ahead && (fits(t) || answered.holds > 0 && w.capacity.secluded == 0 && w.claims.apartFromOpen(func() bool { return fits(t) })):
			w.yielding.start(now, t, &from, out)
			started++
		default:
			w.owners.handBack(o, t.ID)
			r.Want[min(t.Lane, proto.LongLane)]++
		}
	}
	if from.tiny {
		w.batches.add(now, &from, started, ahead)
	}
}

func (w *Worker) onRun(now proto.Time, o *owner, m *proto.Run, out *Outbox) {
	if a := w.leases.slotFor(o, m); a != nil {
		w.slots.runHeld(now, a, &m.Task, out)
	} else {
		w.owners.handBack(o, m.Task.ID)
	}
}

// onPlace queues the long tasks that the central has placed here, and tells it of those that it declines.
func (w *Worker) onPlace(now proto.Time, central *owner, p *proto.Place, out *Outbox) {
	var tasks int
	if p.Bid == nil {
		tasks = w.protocol.admit(p)
	} else {
		tasks = min(p.Tasks, w.bids.offerTo(now, p.Kind, p.Bid).Per(p.Kind).General)
	}
	if tasks < p.Tasks {
		declined := &proto.Place{Owner: p.Owner, Group: p.Group, Tasks: p.Tasks - tasks, Mean: p.Mean, Task: p.Task}
		out.Send(central.id, &proto.Vacancy{Declined: declined, Occupancy: w.occupancy.snapshot()})
	}
	if p.Guaranteed {
		// If long tasks have filled the share meanwhile, these would wait for them, and then pass better-ranked work.
		tasks = min(tasks, w.capacity.share.Guaranteed-w.longWork.load(now).Tasks)
	}
	w.central.noteMap(p)
	if o := w.owners.findLinked(p.Owner); o != nil && tasks > 0 && !w.capacity.draining {
		w.queue.place(now, o, p, tasks)
	}
}

// onSettled forgets the outcomes that the owner has, and stops the attempts that it does not want.
func (w *Worker) onSettled(o *owner, attempts []proto.AttemptID, out *Outbox) {
	unwanted := o.settle(attempts)
	if len(unwanted) > 0 {
		w.writeOff(o, func(id proto.AttemptID) bool { return unwanted[id] }, out)
	}
}

// onSupersede stops the attempts that a job left here when it moved. A former owner may
// only have been silent or cut off, so it is told: now if it is linked, and on each new link.
func (w *Worker) onSupersede(o *owner, m *proto.Supersede, out *Outbox) {
	for _, former := range m.Former {
		w.owners.moved.add(former)
		w.leases.dropAll(func(l *lease) bool { return l.ref() == former }, out)
		old := w.owners.findLinked(former.Owner)
		if old != nil {
			old.supersede(former.Job, out)
		} else {
			old = w.owners.findAbsent(former.Owner)
		}
		if old != nil {
			w.writeOff(old, func(id proto.AttemptID) bool { return id.Job == former.Job }, out)
		}
	}
	w.clearances.add(o, m)
}

// writeOff stops an owner's tasks that match, whether they run or wait in a batch.
func (w *Worker) writeOff(o *owner, match func(proto.AttemptID) bool, out *Outbox) {
	w.slots.writeOff(o, match, out)
	w.batches.writeOff(o, match)
}
