// Package backlog orders an owner's waiting work for the pooled protocol, and remembers which workers know of it.
//
// A worker holds one reservation for a whole backlog, however many jobs wait in it. When it claims,
// the backlog gives the best-ranked group that the worker can run.
package backlog

import (
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/pq"
)

// Backlog is the waiting tasks that one reservation stands for: those that are alike to a worker.
// They have one tenant, one size and one depth; a job that spreads has backlogs of its own.
type Backlog struct {
	ID     proto.GroupID // zero for the plain one: the default tenant's tasks of one slot
	Tenant *tenant.Tenant

	set    *Set
	kind   *proto.Kind
	spread Job
	depth  int
	users  int  // its queues, or its assorted groups
	open   bool // it is in Set.open

	queues   []*queue    // those with waiting tasks
	assorted *assortment // in place of queues

	holders  holders
	flagLead *Group // whose rank the flag gives
}

// queue is the part of a backlog that waits for one pool.
type queue struct {
	backlog *Backlog
	pool    *fleet.Pool
	users   int // groups
	lanes   [len(proto.Want{})]pq.Queue[*Group]
	waiting proto.Want

	servedAt    proto.Time
	withheldFor *Group
}

// Kind is the tenant and the size of its tasks.
func (b *Backlog) Kind() *proto.Kind { return b.kind }

// Describe is Kind as a worker must know it, with the tenant's present weight.
func (b *Backlog) Describe() *proto.Kind {
	if weight := b.Tenant.Weight(); b.kind == nil && weight != 1 || b.kind != nil && b.kind.Weight != weight {
		kind := proto.Kind{}
		if b.kind != nil {
			kind = *b.kind
		}
		kind.Weight = weight
		b.kind = &kind
	}
	return b.kind
}

// Assorted reports whether its tasks are of different kinds.
func (b *Backlog) Assorted() bool { return b.assorted != nil }

// Waits reports whether it has tasks to grant.
func (b *Backlog) Waits() bool {
	return len(b.queues) > 0 || b.assorted != nil && b.assorted.waiting.Total() > 0
}

// Allows is false where a job that spreads already runs a task.
func (b *Backlog) Allows(v *fleet.Worker) bool { return b.spread == nil || b.spread.Allows(v) }

// Best is the best-ranked group, of the long ones or of the others, that could start in a worker's room.
// The room counts tasks. Those of an assorted backlog must also fit the offer.
func (b *Backlog) Best(v *fleet.Worker, room proto.Room, offer proto.Offer, long bool) (best *Group) {
	if b.assorted != nil {
		return b.bestListed(v, room, offer, long)
	}
	for _, q := range b.queues {
		if !q.pool.Admits(v) {
			continue
		}
		for lane := proto.ShortLane; lane <= proto.LongLane; lane++ {
			g := q.lanes[lane].First()
			if g != nil && long == (lane == proto.LongLane) && room.ForLane(lane) > 0 && (best == nil || g.Before(best)) {
				best = g
			}
		}
	}
	return best
}

// leaders yields the first group of each lane of each queue.
func (b *Backlog) leaders(yield func(*Group) bool) {
	for _, q := range b.queues {
		for lane := range q.lanes {
			if g := q.lanes[lane].First(); g != nil && !yield(g) {
				return
			}
		}
	}
}

// ReservationFor is the part of the backlog that a worker could run, or with a nil worker all of it.
// Lead is the group whose rank it has, or nil if it wants nothing.
func (b *Backlog) ReservationFor(now proto.Time, v *fleet.Worker) (r proto.Reservation, lead *Group) {
	r.Group, r.Kind = b.ID, b.Describe()
	if !b.Waits() || v != nil && !b.Allows(v) || b.Allowance() == 0 {
		return r, nil
	}
	add := func(g *Group, tasks int) {
		r.Want[g.lane] += tasks
		if g.bids && (r.Bid == nil || g.rank.Priority > r.Bid.Priority || g.rank.Priority == r.Bid.Priority && r.Bid.Long) {
			r.Bid = &proto.Bid{Priority: g.rank.Priority, Depth: b.depth, Tasks: tasks, Long: g.lane == proto.LongLane}
		}
		// Long work is served last, so its rank counts only when there is no other.
		if long := g.lane == proto.LongLane; lead == nil || lead.lane == proto.LongLane && !long || (lead.lane == proto.LongLane) == long && g.Before(lead) {
			lead = g
		}
	}
	for _, q := range b.queues {
		if v != nil && !q.pool.Admits(v) {
			continue
		}
		for lane := proto.ShortLane; lane <= proto.LongLane; lane++ {
			if g := q.lanes[lane].First(); g != nil && (v == nil || v.SlotsFor(lane) >= b.kind.Width()) {
				add(g, q.waiting[lane])
			}
		}
	}
	for lane := proto.ShortLane; lane <= proto.LongLane && b.assorted != nil; lane++ {
		if g := b.firstListed(lane, v, nil); g != nil {
			add(g, b.assorted.waiting[lane])
		}
	}
	if lead != nil {
		r.Priority, r.Due = lead.rank.Priority, lead.rank.Due-now
	}
	return r, lead
}

// Invite leaves a reservation with a worker, if the backlog has tasks that it could run.
func (b *Backlog) Invite(now proto.Time, v *fleet.Worker, out *proto.Mail) (invited bool) {
	r, lead := b.ReservationFor(now, v)
	if lead == nil {
		return false
	}
	b.Told(now, v, &r)
	out.Send(v.ID, &proto.Probe{Reservation: r})
	return true
}
