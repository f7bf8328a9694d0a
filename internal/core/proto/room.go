package proto

import "github.com/harrier-sched/harrier/internal/job"

// Total is the tasks of all lanes.
func (w Want) Total() int {
	return w[ShortLane] + w[StatedLane] + w[PilotLane] + w[UnprovenLane] + w[LongLane]
}

// WantOf is so many tasks in one lane.
func WantOf(lane Lane, tasks int) (w Want) {
	w[lane] = tasks
	return w
}

// ForLane is how many tasks of a lane fit.
func (r Room) ForLane(lane Lane) int {
	switch lane {
	case ShortLane:
		return r.Slots
	case StatedLane:
		return r.Stated
	case PilotLane:
		return r.Pilots
	}
	return r.General
}

// Limit is the part of the room that lies within so many slots.
func (r Room) Limit(slots int) Room {
	return Room{Slots: slots, General: min(r.General, slots), Pilots: min(r.Pilots, slots), Stated: min(r.Stated, slots)}
}

// Times is so many times the room.
func (r Room) Times(n int) Room {
	return Room{Slots: r.Slots * n, General: r.General * n, Pilots: r.Pilots * n, Stated: r.Stated * n}
}

// Take is what is left once a task of the lane has a slot.
func (r Room) Take(lane Lane) Room {
	if lane > StatedLane {
		r.General, r.Pilots = max(0, r.General-1), max(0, r.Pilots-1)
	}
	if lane > ShortLane {
		r.Stated = max(0, r.Stated-1)
		r.General, r.Pilots = min(r.General, r.Stated), min(r.Pilots, r.Stated)
	}
	return r.Limit(r.Slots - 1)
}

// Without is what is left once a task has its part.
func (o Offer) Without(kind *Kind, lane Lane) Offer {
	for range kind.Width() {
		o.Room = o.Room.Take(lane)
	}
	borrowed := max(0, kind.Amounts().Of(job.CPU)-o.Free.Of(job.CPU))
	return Offer{o.Room, o.Free.Plus(kind.Amounts(), -1), LentCPU{max(0, o.Lent.Short-borrowed), max(0, o.Lent.Stated-borrowed)}}
}

// Within reports whether another offer has at least as much of everything.
func (o Offer) Within(other *Offer) bool {
	return o.Room.Slots <= other.Room.Slots && o.Room.General <= other.Room.General && o.Room.Pilots <= other.Room.Pilots &&
		o.Room.Stated <= other.Room.Stated && other.Free.Holds(o.Free, 1) == 1 && o.Lent.Short <= other.Lent.Short && o.Lent.Stated <= other.Lent.Stated
}

// Per counts the room in tasks of a kind.
func (o Offer) Per(kind *Kind) Room {
	if !kind.Sized() {
		return o.Room
	}
	fit := func(slots int, lent int64) int {
		if lent == 0 {
			return kind.Fits(slots, o.Free)
		}
		return kind.Fits(slots, o.Free.With(job.CPU, o.Free.Of(job.CPU)+lent))
	}
	room := Room{General: fit(o.Room.General, 0), Pilots: fit(o.Room.Pilots, o.Lent.Stated), Stated: fit(o.Room.Stated, o.Lent.Stated)}
	return room.Limit(fit(o.Room.Slots, o.Lent.Short))
}
