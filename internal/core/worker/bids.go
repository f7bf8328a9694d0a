package worker

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// mostSuspended times a worker's slots may be suspended, before a higher priority has to share instead.
const mostSuspended = 2

// bids says what other tasks would give up for a bid.
type bids struct {
	capacity *capacity
	hosts    *hosts
}

// any reports whether some bid could get room.
func (b *bids) any(now proto.Time) bool {
	b.hosts.survey(now)
	return b.hosts.yields
}

// priorityOf gives a nested job that of the tasks which may be waiting for it.
func (b *bids) priorityOf(priority, depth int) int {
	for i := 0; b.hosts.waiting > 0 && i < len(b.hosts.inOrder); i++ {
		if a := b.hosts.inOrder[i]; a.waiting && a.Depth < depth {
			priority = max(priority, a.Priority)
		}
	}
	return priority
}

// precedenceOf is that of a bid for some kind of tasks.
func (b *bids) precedenceOf(kind *proto.Kind, bid *proto.Bid) proto.Precedence {
	return proto.Precedence{Tenant: kind.TenantName(), Priority: b.priorityOf(bid.Priority, bid.Depth)}
}

// offerTo is the same for every lane. It has all the slots of the hosts that would stop running. Of those that would go on
// it has only what is lent to work that is not known to be short, so that short work always has somewhere to start.
func (b *bids) offerTo(now proto.Time, kind *proto.Kind, bid *proto.Bid) proto.Offer {
	b.hosts.survey(now)
	c, l, bidder := b.capacity, &b.capacity.lending, b.precedenceOf(kind, bid)
	var freed, shared, waiting demand
	gained, general, gpus := c.resources, c.general()+min(c.borrowing, c.share.Reserved), slices.Clone(c.gpus)
	unseen, suspendable := c.unseen(), mostSuspended*c.total-b.hosts.suspended
	for _, a := range b.hosts.inOrder {
		lower, way, before := bidder.Outranks(a.precedence()), a.way(now), freed.slots
		switch {
		case a.vacatesFor(now, bidder):
			freed.add(a.Attempt, 1)
			gained = gained.Plus(a.Resources().With(job.CPU, 0), 1)
			gpus.add(a.Attempt, -1)
		case a.waiting && (lower || a.Depth < bid.Depth), lower && way == proto.SuspendYield && a.suspension.on:
			freed.add(a.Attempt, 1)
		case lower && way == proto.SuspendYield && !l.cramped && suspendable >= a.Slots():
			freed.add(a.Attempt, 1)
			suspendable -= a.Slots()
		case lower && l.open():
			shared.add(a.Attempt, 1)
		default:
			continue
		}
		if a.restricted() {
			general += a.Slots()
		}
		if a.restricted() || a.Lane == proto.StatedLane { // any other has not been counted as unseen
			unseen += freed.slots - before
		}
		if a.waiting && a.Depth < bid.Depth {
			waiting.add(a.Attempt, 1)
		}
	}
	if l.on { // a task that waits may itself be a guest, in no general slot
		general += min(c.share.Stated, waiting.slots)
	}
	if c.closed() || freed.slots+shared.slots == 0 {
		return proto.Offer{}
	}
	slots := max(0, min(general, unseen, freed.slots+c.total-c.running-c.claimed+l.of(l.long+l.slow-freed.slots)))
	cpu := gained.Of(job.CPU)
	gained = gained.With(job.CPU, cpu+freed.cpu+min(cpu, shared.cpu))
	return proto.Offer{Room: proto.Room{Slots: slots, General: slots, Pilots: slots, Stated: slots}, Free: c.usable(gained.Plus(c.taken, -1), gpus)}
}

// inFlag reports whether a flag has a bid for which there is room, and whether that is a nested job's.
func (b *bids) inFlag(now proto.Time, f *proto.Flag) (some, nested bool) {
	for i := range f.Backlogs {
		if bid := f.Backlogs[i].Bid; bid != nil && b.offerTo(now, f.Backlogs[i].Kind, bid).Room.Slots > 0 {
			some, nested = true, nested || bid.Depth > 0 && b.hosts.waiting > 0
		}
	}
	return some, nested
}
