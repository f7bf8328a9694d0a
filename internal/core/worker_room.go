package core

import (
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// soughtFor is how long a worker says that it is in short supply, after work with little choice
// has found it full.
const soughtFor = 10 * time.Second

// Idle reports whether a slot is free and unclaimed.
func (w *Worker) Idle() bool { return w.room().Slots > 0 }

// room enforces the reserve: however tasks came, the restricted ones never exceed their slots.
func (w *Worker) room() Room {
	if w.draining {
		return Room{}
	}
	general := w.total - w.share.Reserved - w.restricted - w.heldLong
	return Room{General: max(0, general), Pilots: max(0, general+w.share.Pilots)}.limit(max(0, w.total-w.running-w.held))
}

// per counts the room in tasks of a kind.
func (r Room) per(kind *Kind, free job.Resources) Room {
	if !kind.sized() {
		return r
	}
	return Room{General: r.General / kind.width(), Pilots: r.Pilots / kind.width()}.limit(kind.fits(r.Slots, free))
}

// spare is what is left of the room for a reservation, or with nil for tasks that came unasked,
// beside what is withheld for a large task.
func (w *Worker) spare(room Room, r *reservation) (Room, job.Resources) {
	if !w.withholding {
		return room, w.free
	}
	large := w.withholder()
	if large == nil || r == large || r != nil && r.rank.Before(large.rank) {
		return room, w.free
	}
	// Slots idle only once they are all that it lacks, and never for as long as a long task runs.
	if lane := large.lane(); w.free.Holds(large.kind.Resources, 1) == 1 {
		kept := min(large.kind.width(), room.forLane(lane))
		room.General, room.Pilots = max(0, room.General-kept), max(0, room.Pilots-kept)
		if w.slotsFor(lane)-w.occupancy.Long >= large.kind.width() {
			room = room.limit(room.Slots - kept)
		}
	}
	return room, w.free.Plus(large.kind.Resources, -1)
}

func (w *Worker) slotsFor(lane Lane) int {
	general := w.total - w.share.Reserved
	return Room{Slots: w.total, General: general, Pilots: general + w.share.Pilots}.forLane(lane)
}

// withholder is the best-ranked of the large tasks that have waited too long.
func (w *Worker) withholder() (large *reservation) {
	w.withholding = false
	for i := range w.queue.All() {
		r := &w.queue.All()[i]
		w.withholding = w.withholding || r.withholds
		if r.withholds && !r.owner.overdue && w.slotsFor(r.lane()) >= r.kind.width() && (large == nil || r.rank.Before(large.rank)) {
			large = r
		}
	}
	return large
}

func (w *Worker) onWithhold(now Time, o *owner, r Reservation) {
	w.queue.Remove(func(old *reservation) bool { return old.withholds && old.owner == o && old.group == r.Group })
	if r.Want.total() > 0 && r.Kind.sized() && !w.draining {
		w.meet(r.Kind)
		added := r.at(now, o)
		added.withholds, w.withholding = true, true
		w.queue.Add(added)
	}
}

// setSought tells the schedulers, by gossip, whether work with a choice should go elsewhere.
func (w *Worker) setSought(until Time, out *Outbox) {
	if w.soughtUntil = until; w.occupancy.Sought != (until != Never) {
		w.occupancy.Version++
		w.occupancy.Sought, out.OccupancyChanged = until != Never, true
	}
}
