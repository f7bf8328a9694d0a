package worker

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// A claim holds its room for claimRoundTrips, and at least for minClaimHold.
const (
	claimRoundTrips = 4
	minClaimHold    = 5 * time.Millisecond
)

// claim is a request for tasks that has not been answered.
type claim struct {
	owner   *owner
	kind    *proto.Kind
	holds   int // room for so many tasks; none once it has expired
	long    bool
	sent    proto.Time
	expires proto.Time
	mean    time.Duration // the estimate of a task
	offer   *proto.Offer  // what an assorted backlog was offered
	bid     *proto.Bid    // that it answers
}

// claims turns free slots into requests for tasks, and holds the room until those are answered.
type claims struct {
	open      []claim       // oldest first
	roundTrip time.Duration // from a claim to its grant, on average

	capacity *capacity
	queue    *queue
	owners   *owners
	bids     *bids
}

// fill claims until no reservation has a use for what is free, and then for what other tasks would give up.
func (cs *claims) fill(now proto.Time, p protocol) {
	for len(cs.queue.all()) > 0 && cs.capacity.idle() {
		s := cs.queue.space(now)
		next := p.next(s)
		if next.reservation == nil {
			break
		}
		cs.send(&s, next)
	}
	for cs.bids.any(now) && cs.queue.entries.First(func(r *reservation) bool { return r.bid != nil }) != nil {
		s := space{now: now, quiet: cs.queue.quiet, bids: cs.bids}
		next := p.next(s)
		if next.reservation == nil {
			break
		}
		cs.send(&s, next)
	}
}

func (cs *claims) send(s *space, next choice) {
	r := next.reservation
	tasks := s.fit(r, next.long)
	if next.contested {
		tasks = (tasks + 3) / 4 // the next slot may be another tenant's turn
	}
	hold := min(max(claimRoundTrips*cs.roundTrip, minClaimHold, next.minHold), proto.MaxClaimHold)
	hold = max(hold, r.kind.SecludedFor()) // or a secluded task on its way would be blamed for what started meanwhile
	c := claim{owner: r.owner, kind: r.kind, holds: tasks, long: next.long, sent: s.now, expires: s.now + hold, mean: r.mean}
	if s.bids != nil {
		c.bid = r.bid
	}
	if r.group.IsAssorted() { // its tasks differ in size, so one may take all the slots
		c.offer = new(s.offerTo(r))
		c.holds = c.offer.Room.Slots
		if c.long { // or it would hold reserved or lent slots as general ones, and another long claim's task would not fit
			c.holds = c.offer.Room.General
		}
	}
	cs.owners.reportClaim(r.owner, proto.Claim{Group: r.group, Long: c.long, Room: s.roomFor(r).Limit(tasks), RoundTrip: cs.roundTrip, Size: r.mean, Offer: c.offer, Bid: c.bid, Task: r.task})
	cs.open = append(cs.open, c)
	cs.capacity.addClaimed(c.kind, c.long, c.holds)
	cs.queue.spend(r, c.long, tasks)
}

// answer closes the claim that a grant answers, which is its owner's oldest, and frees its room for the
// granted tasks. It returns the claim as it was, or the zero claim if there was none.
func (cs *claims) answer(now proto.Time, o *owner) claim {
	o.setOverdue(false)
	i := slices.IndexFunc(cs.open, func(c claim) bool { return c.owner == o })
	if i < 0 {
		return claim{}
	}
	c := cs.open[i]
	cs.release(&cs.open[i])
	cs.open = slices.Delete(cs.open, i, i+1)
	if sample := min(now-c.sent, proto.MaxClaimHold); cs.roundTrip == 0 {
		cs.roundTrip = sample
	} else {
		cs.roundTrip = proto.Smooth(cs.roundTrip, sample)
	}
	return c
}

// apartFromOpen asks a question as if no claim held any room.
func (cs *claims) apartFromOpen(ask func() bool) bool {
	count := func(by int) {
		for _, c := range cs.open {
			cs.capacity.addClaimed(c.kind, c.long, by*c.holds)
		}
	}
	count(-1)
	defer count(1)
	return ask()
}

func (cs *claims) release(c *claim) {
	cs.capacity.addClaimed(c.kind, c.long, -c.holds)
	c.holds = 0
}

// expire frees the room that is held for an owner that does not answer. The claim stays open,
// since grants are matched to claims by their order.
func (cs *claims) expire(now proto.Time) {
	for i := range cs.open {
		if c := &cs.open[i]; c.holds > 0 && c.expires <= now {
			cs.release(c)
			c.owner.setOverdue(true)
		}
	}
}

func (cs *claims) nextExpiry() proto.Time {
	next := proto.Never
	for i := range cs.open {
		if c := &cs.open[i]; c.holds > 0 {
			next = min(next, c.expires)
		}
	}
	return next
}

// drop closes the claims of an owner that cannot answer any more.
func (cs *claims) drop(o *owner) {
	for i := range cs.open {
		if c := &cs.open[i]; c.owner == o {
			cs.release(c)
		}
	}
	cs.open = slices.DeleteFunc(cs.open, func(c claim) bool { return c.owner == o })
}
