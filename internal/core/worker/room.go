package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// soughtFor is how long a worker says that it is in short supply, after work with little choice
// has found it full.
const soughtFor = 10 * time.Second

// Idle reports whether a slot is free and unclaimed.
func (w *Worker) Idle() bool { return w.room().Slots > 0 }

// room enforces the reserve: however tasks came, the restricted ones never exceed their slots.
func (w *Worker) room() proto.Room {
	if w.draining || w.seclusion.closedBy > 0 {
		return proto.Room{}
	}
	general := w.total - w.share.Reserved - w.restricted - w.heldLong
	return proto.Room{General: max(0, general), Pilots: max(0, general+w.share.Pilots)}.Limit(max(0, w.total-w.running-w.held))
}

// space is what a worker has free at one moment. It is good until the queue or the slots change.
type space struct {
	now   proto.Time
	all   proto.Offer
	large *reservation // for which some is withheld, or nil
	rest  proto.Offer  // beside that
}

func (w *Worker) space(now proto.Time) (s space) {
	s.now, s.all = now, proto.Offer{Room: w.room(), Free: w.free}
	if w.withholding {
		s.large = w.withholder()
	}
	if s.large != nil {
		s.rest = w.beside(s.all, s.large)
	}
	return s
}

// offerTo keeps what is withheld from the reservations that rank lower than the large task.
func (s *space) offerTo(r *reservation) proto.Offer {
	if s.large == nil || r == s.large || r.passes(s.large) {
		return s.all
	}
	return s.rest
}

// passes compares the whole rank only within a tenant. Between tenants only priority counts.
func (r *reservation) passes(large *reservation) bool {
	if r.kind.TenantName() != large.kind.TenantName() {
		return r.rank.Priority > large.rank.Priority
	}
	return r.rank.Before(large.rank)
}

// unasked is what is free for tasks that have no reservation.
func (w *Worker) unasked() proto.Offer {
	all := proto.Offer{Room: w.room(), Free: w.free}
	if !w.withholding {
		return all
	}
	if large := w.withholder(); large != nil {
		return w.beside(all, large)
	}
	return all
}

// beside is what is left once room is withheld for a large task.
func (w *Worker) beside(all proto.Offer, large *reservation) proto.Offer {
	room, lane := all.Room, large.lane()
	switch {
	case large.kind.Seclusion > 0 && all.Per(large.kind).ForLane(lane) > 0:
		room = proto.Room{} // it lacks only quiet
	case all.Free.Holds(large.kind.Resources, 1) == 1:
		// Slots idle only once they are all that it lacks, and never for as long as a long task runs.
		kept := min(large.kind.Width(), room.ForLane(lane))
		room.General, room.Pilots = max(0, room.General-kept), max(0, room.Pilots-kept)
		if w.slotsFor(lane)-w.occupancy.Long >= large.kind.Width() {
			room = room.Limit(room.Slots - kept)
		}
	}
	return proto.Offer{Room: room, Free: all.Free.Plus(large.kind.Resources, -1)}
}

// places counts an offer in the tasks of a kind that could start now.
func (w *Worker) places(now proto.Time, offer proto.Offer, kind *proto.Kind) proto.Room {
	if span := kind.SecludedFor(); span > 0 && !w.quietFor(now, span) {
		return proto.Room{}
	}
	return offer.Per(kind)
}

func (w *Worker) slotsFor(lane proto.Lane) int {
	general := w.total - w.share.Reserved
	return proto.Room{Slots: w.total, General: general, Pilots: general + w.share.Pilots}.ForLane(lane)
}

// withholder is the best-ranked of the large tasks that have waited too long.
func (w *Worker) withholder() (large *reservation) {
	w.withholding = false
	for i := range w.queue.All() {
		r := &w.queue.All()[i]
		w.withholding = w.withholding || r.withholds
		if r.withholds && !r.owner.overdue && w.slotsFor(r.lane()) >= r.kind.Width() && (large == nil || r.rank.Before(large.rank)) {
			large = r
		}
	}
	return large
}

func (w *Worker) onWithhold(now proto.Time, o *owner, r proto.Reservation) {
	w.queue.Remove(func(old *reservation) bool { return old.withholds && old.owner == o && old.group == r.Group })
	if r.Want.Total() > 0 && r.Kind.Sized() && !w.draining {
		w.meet(r.Kind)
		added := newReservation(now, o, &r)
		added.withholds, w.withholding = true, true
		w.enqueue(added)
	}
}

// setSought tells the schedulers, by gossip, whether work with a choice should go elsewhere.
func (w *Worker) setSought(until proto.Time, out *Outbox) {
	if w.soughtUntil = until; w.occupancy.Sought != (until != proto.Never) {
		w.occupancy.Version++
		w.occupancy.Sought, out.OccupancyChanged = until != proto.Never, true
	}
}
