package worker

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

// space is what the worker has free at one moment, as each reservation may use it. While room is withheld
// for a large task, those that rank lower see less of it. It is good until the queue or the slots change.
type space struct {
	now   proto.Time
	all   proto.Offer
	large *reservation // for which room is withheld, or nil
	rest  proto.Offer  // what is left beside that
	quiet *quiet
	bids  *bids // nil unless this is the room of other tasks, which only bids may use
}

// offerTo is what a reservation may use.
func (s *space) offerTo(r *reservation) proto.Offer {
	if s.bids != nil {
		return s.bids.offerTo(s.now, r.kind, r.bid)
	}
	if s.large == nil || r == s.large || r.outranks(s.large) {
		return s.all
	}
	return s.rest
}

func (r *reservation) precedence() proto.Precedence {
	return proto.Precedence{Tenant: r.kind.TenantName(), Priority: r.rank.Priority}
}

// outranks compares the whole rank only within a tenant. Between tenants only priority counts.
func (r *reservation) outranks(other *reservation) bool {
	if r.kind.TenantName() != other.kind.TenantName() {
		return r.precedence().Outranks(other.precedence())
	}
	return r.rank.Before(other.rank)
}

// roomFor is what a reservation may use, counted in its tasks.
func (s *space) roomFor(r *reservation) proto.Room {
	if r.kind == nil && s.large == nil && s.bids == nil {
		return s.all.Room
	}
	if !s.quiet.allows(s.now, r.kind) {
		return proto.Room{}
	}
	return s.offerTo(r).Per(r.kind)
}

// fit is how many of a reservation's tasks, the long ones or the others, could be claimed.
func (s *space) fit(r *reservation, long bool) int {
	if s.bids != nil && (r.bid == nil || r.bid.Long != long) {
		return 0
	}
	if useless := *r.useless.of(long, s.bids != nil); r.owner.overdue || useless != nil && s.offerTo(r).Within(useless) {
		return 0
	}
	room := s.roomFor(r)
	if s.bids != nil {
		return min(room.General, r.bid.Tasks)
	}
	if long {
		return min(room.General, r.want[proto.LongLane])
	}
	restricted := min(room.Pilots, r.want[proto.PilotLane]+min(room.General, r.want[proto.UnprovenLane]))
	return min(room.Slots, r.want[proto.ShortLane]+min(room.Stated, r.want[proto.StatedLane]+restricted))
}

func (q *queue) space(now proto.Time) space {
	s := space{now: now, all: q.capacity.offer(), large: q.withholder(), quiet: q.quiet}
	if s.large != nil {
		s.rest = q.beside(s.large)
	}
	return s
}

// unwithheld is what is free for tasks that have no reservation.
func (q *queue) unwithheld() proto.Offer {
	if large := q.withholder(); large != nil {
		return q.beside(large)
	}
	return q.capacity.offer()
}

// withholder is the best-ranked of the large tasks that room could be withheld for, or nil.
func (q *queue) withholder() *reservation {
	if !q.withholding {
		return nil
	}
	return q.bestWithholder()
}

func (q *queue) bestWithholder() *reservation {
	if q.forLease != nil {
		return q.forLease
	}
	return q.entries.Best(func(r *reservation) (probe.Rank, bool) {
		return r.rank, r.withholds && !r.owner.overdue && q.capacity.slotsFor(r.lane()) >= r.kind.Width()
	})
}

// beside is what is left once room is withheld for a large task.
func (q *queue) beside(large *reservation) proto.Offer {
	all := q.capacity.offer()
	room, lane, width := all.Room, large.lane(), large.kind.Width()
	switch {
	case large.kind.Seclusion > 0 && all.Per(large.kind).ForLane(lane) > 0:
		room = proto.Room{} // it lacks only quiet
	case all.Free.Holds(large.kind.Resources, 1) == 1:
		// Slots are withheld only once it lacks nothing else. Short tasks may still use them
		// if it has to wait for a long task to end, since they would otherwise idle for all that time.
		withheld := min(width, room.ForLane(lane))
		room.General, room.Pilots = max(0, room.General-withheld), max(0, room.Pilots-withheld)
		if q.capacity.slotsFor(lane)-q.occupancy.longSlots() >= width {
			room = room.Limit(room.Slots - withheld)
		}
	}
	// Guests would keep it from CPU that it could have before any host ends.
	if c, cpu := q.capacity, large.kind.CPU(); cpu > 0 && (lane < proto.UnprovenLane || cpu <= c.resources.Of(job.CPU)-c.lending.cpu) {
		all.Lent = proto.LentCPU{}
	}
	return proto.Offer{Room: room, Free: all.Free.Plus(large.kind.Resources, -1), Lent: all.Lent}
}
