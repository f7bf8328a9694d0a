package worker

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker/fair"
	"github.com/harrier-sched/harrier/probe"
)

// reservation is a place in the worker's queue, for a backlog or for one group.
type reservation struct {
	owner     *owner
	group     proto.GroupID
	kind      *proto.Kind
	want      proto.Want
	withholds bool // it is for a large task, for which room is withheld as it comes free
	rank      probe.Rank
	mean      time.Duration // the estimate of a task
	overtaken time.Duration // the estimates of the tasks that were moved ahead of it, added up
	siblings  int           // if the central placed it, the tasks that were placed together, at all workers
	useless   uselessOffers
	bid       *proto.Bid
	task      int // as in the placement
}

// uselessOffers is the last offers for which an assorted backlog had no task: no short one, no long one, and none that bids.
// The worker does not ask again until it has more than that to offer.
type uselessOffers struct{ short, long, bid *proto.Offer }

func (u *uselessOffers) of(long, bid bool) **proto.Offer {
	switch {
	case bid:
		return &u.bid
	case long:
		return &u.long
	}
	return &u.short
}

func newReservation(now proto.Time, o *owner, r *proto.Reservation) reservation {
	return reservation{owner: o, group: r.Group, kind: r.Kind, want: r.Want, rank: probe.Rank{Priority: r.Priority, Due: now + r.Due}, mean: r.Mean, bid: r.Bid}
}

func (r *reservation) long() bool { return r.want[proto.LongLane] > 0 }

// lane is that of a reservation for one group.
func (r *reservation) lane() proto.Lane {
	return proto.Lane(max(0, slices.IndexFunc(r.want[:], func(tasks int) bool { return tasks > 0 })))
}

// queue has the reservations, in order of arrival. It needs no bound of its own: it has one for each
// backlog, of which an owner has few, or under the papers' policies one for each probe.
type queue struct {
	entries     probe.Queue[reservation]
	withholding bool             // one of them withholds
	forLease    *reservation     // the next slot of a lease, if room is withheld for that
	sticky      bool             // a short reservation for one group outlives its claims, as one for a backlog does
	described   []hybrid.Waiting // the memory of describe

	capacity  *capacity
	occupancy *occupancy
	quiet     *quiet
	central   *central
	tenants   *fair.Tenants
}

// all is good until the queue changes.
func (q *queue) all() []reservation { return q.entries.All() }

func (q *queue) find(o *owner, group proto.GroupID) *reservation {
	return q.entries.First(func(r *reservation) bool { return r.owner == o && r.group == group })
}

func (q *queue) add(r reservation) {
	q.entries.Add(r)
	q.withholding = q.withholding || r.withholds
	q.quiet.noteQueued(r.kind)
}

func (q *queue) remove(match func(*reservation) bool) {
	q.entries.Remove(match)
	if q.withholding {
		q.withholding = q.forLease != nil || q.entries.First(func(r *reservation) bool { return r.withholds }) != nil
	}
}

// withholdForLease takes nil to end that.
func (q *queue) withholdForLease(r *reservation) {
	if r != nil || q.forLease != nil {
		q.forLease, q.withholding = r, true
		q.remove(func(*reservation) bool { return false })
	}
}

func (q *queue) setSticky(sticky bool) { q.sticky = sticky }

// stays reports whether a reservation outlives the claims that it causes.
func (q *queue) stays(group proto.GroupID, want *proto.Want) bool {
	return group.IsBacklog() || q.sticky && want[proto.LongLane] == 0
}

// noteTenant takes a tenant's weight from a message. It must come before any of its tasks is counted.
func (q *queue) noteTenant(kind *proto.Kind) {
	if kind.TenantName() != "" || q.tenants.Active() {
		q.weighTenant(kind)
	}
}

func (q *queue) weighTenant(kind *proto.Kind) {
	if c := q.capacity; !q.tenants.Active() {
		q.tenants.Activate(c.running, c.claimed, c.taken)
	}
	if q.tenants.Crowded() {
		waiting := map[string]bool{}
		for _, r := range q.all() {
			waiting[r.kind.TenantName()] = true
		}
		q.tenants.DropIdle(waiting)
	}
	q.tenants.SetWeight(kind)
}

// put adds a reservation. One that stays is updated in its place, and one that wants nothing is withdrawn.
func (q *queue) put(now proto.Time, o *owner, r *proto.Reservation, useless uselessOffers) {
	if q.capacity.draining {
		return
	}
	if r.Want.Total() <= 0 {
		q.withdraw(o, r.Group, proto.Never)
		return
	}
	added := newReservation(now, o, r)
	added.useless = useless
	if q.stays(r.Group, &r.Want) {
		if old := q.find(o, r.Group); old != nil {
			old.kind, old.want, old.rank, old.bid, old.useless = added.kind, added.want, added.rank, added.bid, useless
			return
		}
	}
	q.add(added)
}

// putFromFlag never lowers what a reservation wants. A flag may be older than that, and the owner, which counts on the reservation, would not know.
func (q *queue) putFromFlag(at proto.Time, o *owner, r proto.Reservation) {
	if old := q.find(o, r.Group); old != nil {
		for lane, tasks := range old.want {
			r.Want[lane] = max(r.Want[lane], tasks)
		}
		r.Bid = cmp.Or(old.bid, r.Bid)
	}
	q.put(at, o, &r, uselessOffers{})
}

// renew takes what a grant says is still waiting. Empty is whether it came without tasks.
func (q *queue) renew(now proto.Time, o *owner, r *proto.Reservation, answered *claim, empty bool) {
	switch {
	case r.Want.Total() == 0:
		q.withdraw(o, r.Group, answered.sent)
	case q.stays(r.Group, &r.Want):
		var useless uselessOffers
		if empty && answered.offer != nil {
			if old := q.find(o, r.Group); old != nil {
				useless = old.useless
			}
			*useless.of(answered.long, answered.bid != nil) = answered.offer
			if answered.bid != nil && (r.Bid == nil || *r.Bid != *answered.bid) {
				useless.bid = nil
			}
		}
		q.put(now, o, r, useless)
	}
}

// place adds a reservation from the central, for so many long tasks.
func (q *queue) place(now proto.Time, o *owner, p *proto.Place, tasks int) {
	q.noteTenant(p.Kind)
	rank := probe.Rank{Due: now}
	if _, opportunistic := proto.RealTenant(p.Kind.TenantName()); opportunistic {
		rank.Priority = proto.OpportunisticPriority
	}
	q.add(reservation{owner: o, group: p.Group, kind: p.Kind, want: proto.WantOf(proto.LongLane, tasks), rank: rank, mean: p.Mean, siblings: p.Siblings, bid: p.Bid, task: p.Task})
}

// withhold replaces a group's reservation for a large task. One that wants nothing ends the withholding.
func (q *queue) withhold(now proto.Time, o *owner, r *proto.Reservation) {
	q.remove(func(old *reservation) bool { return old.withholds && old.owner == o && old.group == r.Group })
	if r.Want.Total() > 0 && r.Kind.Sized() && !q.capacity.draining {
		q.noteTenant(r.Kind)
		added := newReservation(now, o, r)
		added.withholds = true
		q.add(added)
	}
}

// withdraw removes a group's reservations, except those that the central placed at or after a time.
// They came by another way, so they may be for tasks that are newer than the owner's word that it has none.
func (q *queue) withdraw(o *owner, group proto.GroupID, placedBefore proto.Time) {
	if len(q.all()) == 0 {
		return
	}
	q.remove(func(r *reservation) bool {
		match := r.owner == o && r.group == group && (r.siblings == 0 || r.rank.Due < placedBefore)
		if match && r.long() {
			q.central.noteLoadFell()
		}
		return match
	})
}

// spend takes the tasks that have been claimed off a reservation: long ones, or else the others in the order of their lanes.
func (q *queue) spend(r *reservation, long bool, tasks int) {
	stays := q.stays(r.group, &r.want)
	r.bid = nil // the grant says what is left of it
	for lane := proto.ShortLane; lane <= proto.LongLane; lane++ {
		if long == (lane == proto.LongLane) {
			spent := min(tasks, r.want[lane])
			r.want[lane] -= spent
			tasks -= spent
		}
	}
	if !stays && r.want.Total() == 0 {
		q.remove(func(other *reservation) bool { return other == r })
	}
}

// overtake notes that the reservation at an index is served before those ahead of it.
func (q *queue) overtake(index int) {
	all := q.all()
	for i := range index {
		all[i].overtaken += all[index].mean
	}
}

// describe is the queue as package hybrid wants it. The next call reuses the memory.
func (q *queue) describe() []hybrid.Waiting {
	q.described = q.described[:0]
	for _, r := range q.all() {
		q.described = append(q.described, hybrid.Waiting{Long: r.long(), Tasks: max(r.want.Total(), r.siblings), Mean: r.mean, Overtaken: r.overtaken})
	}
	return q.described
}
