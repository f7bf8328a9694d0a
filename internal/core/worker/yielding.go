package worker

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// yielding has hosts give way while the worker has more than its slots. A restart cannot be undone, so it is decided
// once, as a task starts. Who is suspended or lowered follows from what runs, at the end of each event.
type yielding struct {
	deferred   bool // some attempt may be
	canSuspend func(*job.Task) bool

	capacity *capacity
	slots    *slots
	hosts    *hosts
	bids     *bids
}

// start admits a task that fits, and makes room for it.
func (y *yielding) start(now proto.Time, t *proto.Assignment, from *source, out *Outbox) {
	var gpus []int
	if len(y.capacity.gpus) > 0 {
		gpus = y.chooseGPUs(now, from.kindOf(t).Amounts().Of(job.GPU), from)
	}
	a := y.slots.admit(now, t, from, gpus, out)
	if a.Yield == proto.SuspendYield && y.canSuspend != nil && !y.canSuspend(&a.Task) {
		a.Yield = proto.ShareYield
	}
	y.hosts.survey(now)
	if a.Depth > 0 {
		a.Priority = y.bids.priorityOf(a.Priority, a.Depth)
	}
	if y.hosts.restarts || y.hosts.suspended > 0 {
		if a.rider || a.Lane < proto.UnprovenLane { // any other takes the place of a short task that is about to end
			y.makeRoom(now, a, from.bid, out)
		}
		if !y.mayBegin(a) {
			y.deferred = true
			return
		}
	}
	y.slots.start(now, a, out)
}

// chooseGPUs takes free ones, or else those of the first hosts that a bid may restart.
func (y *yielding) chooseGPUs(now proto.Time, amount int64, from *source) []int {
	if amount == 0 {
		return nil
	}
	units := y.capacity.gpus.choose(amount)
	if units != nil || from.bid == nil {
		return units
	}
	y.hosts.survey(now)
	left, bidder := y.capacity.gpus.without(y.slots.attempts, (*Attempt).Restarted), y.bids.precedenceOf(from.kind, from.bid)
	for _, a := range y.hosts.inOrder {
		if left.usable() < amount && !a.Restarted() && a.vacatesFor(now, bidder) {
			left.add(a.Attempt, -1)
		}
	}
	return left.choose(amount)
}

// shortage is what the attempts that want to run take beyond what the worker has.
type shortage struct {
	demand
	shareable int // how many more slots hosts may make up for while they go on running
	shared    int // slots of those that were counted as sharing beyond that
}

func (y *yielding) shortage() shortage {
	c, h := y.capacity, y.hosts
	quick := c.running - c.restricted - c.stated
	short := shortage{demand: demand{slots: c.running - c.total - h.gone.slots - h.unyielding}, shareable: min(c.total, c.share.Stated+quick) - h.unyielding}
	if c.lending.cpu > 0 && c.taken.Of(job.CPU) > c.resources.Of(job.CPU) { // but claims take nothing yet
		short.cpu = y.slots.held(func(*Attempt) bool { return true }).Of(job.CPU) - c.resources.Of(job.CPU) - h.gone.cpu
	}
	return short
}

// share counts a host that goes on running. However many do, the worker runs no more than twice its slots, and
// keeps the last of those for quick tasks. Hosts that can stop make up for the rest.
func (s *shortage) share(a *Attempt) {
	slots := max(0, min(a.Slots(), s.shareable))
	s.slots, s.shareable, s.cpu = s.slots-slots, s.shareable-slots, s.cpu-a.kind.CPU()
	s.shared += a.Slots() - slots
}

// lowers reports whether the hosts that share so far leave too little CPU.
func (s *shortage) lowers(a *Attempt) bool {
	rest := demand{s.slots - s.shared, s.cpu}
	return rest.easedBy(a)
}

// makeRoom restarts hosts for a newcomer: those that hold what it needs, and those whose turn it is to give up a slot.
func (y *yielding) makeRoom(now proto.Time, newcomer *Attempt, bid *proto.Bid, out *Outbox) {
	var bidder proto.Precedence
	if bid != nil {
		bidder = y.bids.precedenceOf(newcomer.kind, bid)
		y.freeResources(now, bidder, out)
	}
	short := y.shortage()
	left := demand{newcomer.Slots(), newcomer.kind.CPU()} // an older shortage is no reason
	for _, a := range y.hosts.inOrder {
		if bid != nil && !bidder.Outranks(a.precedence()) || a.gone() || !short.easedBy(a.Attempt) {
			continue
		}
		switch way := a.way(now); {
		case way == proto.SuspendYield:
			short.add(a.Attempt, -1)
		case way == proto.RestartYield && (bid != nil || !a.Worn) && left.easedBy(a.Attempt):
			y.capacity.reclass(a.Attempt, func() { a.restart(out) })
			left.add(a.Attempt, -1)
			short.add(a.Attempt, -1)
		case y.capacity.lending.open():
			short.share(a.Attempt)
		}
	}
}

// lacking is the resources that some attempts hold beyond the worker's. CPU is left out, since that can be shared,
// and so are GPUs, which are counted one by one.
func (y *yielding) lacking(match func(*Attempt) bool) job.Resources {
	return y.slots.held(match).Plus(y.capacity.resources, -1).With(job.CPU, 0).With(job.GPU, 0)
}

func (y *yielding) freeResources(now proto.Time, bidder proto.Precedence, out *Outbox) {
	lacking := y.lacking(func(a *Attempt) bool { return a.state != restarted })
	gpus := y.capacity.gpus.without(y.slots.attempts, (*Attempt).Restarted)
	for _, a := range y.hosts.inOrder {
		if !bidder.Outranks(a.precedence()) {
			continue
		}
		if rest := lacking.Plus(a.Resources(), -1); a.way(now) == proto.RestartYield && (rest.Holds(lacking, 1) == 0 || gpus.overbooked(a.Attempt)) {
			y.capacity.reclass(a.Attempt, func() { a.restart(out) })
			lacking = rest
			gpus.add(a.Attempt, -1)
		}
	}
	y.hosts.survey(now)
}

// mayBegin is false while a host that is being ended still has what an attempt needs.
func (y *yielding) mayBegin(a *Attempt) bool {
	begun := func(other *Attempt) bool { return other == a || other.state != deferred }
	slots, ending := 0, false
	for _, other := range y.slots.attempts {
		if other.inSlot() && begun(other) && other.pause() == job.NoPause {
			slots += other.Slots()
		}
		ending = ending || other.state == restarted
	}
	if !ending {
		return true
	}
	gpus := y.capacity.gpus.without(y.slots.attempts, func(other *Attempt) bool { return !begun(other) })
	return len(y.lacking(begun)) == 0 && !gpus.overbooked(a) && (y.capacity.lending.open() || slots <= y.capacity.total)
}

// settle ends an event. A host stays suspended while a claim is out, or it would run for a moment between two guests.
func (y *yielding) settle(now proto.Time, out *Outbox) {
	if y.deferred {
		y.startDeferred(now, out)
	}
	h := y.hosts
	h.survey(now)
	short := y.shortage()
	if short.slots <= 0 && short.cpu <= 0 && h.suspended == 0 && !h.unlowered {
		return
	}
	if h.suspended > 0 && y.capacity.lending.open() {
		y.resumeOverdrawn(now, short, out)
	}
	// No host can be raised again, so one that is new would starve those that were lowered.
	long, slow := h.loweredLevel(), noLevel
	for _, a := range h.inOrder {
		wanted := short.easedBy(a.Attempt)
		if a.suspension.on && (a.gone() || !wanted && short.slots+y.capacity.claimed <= 0) {
			y.slots.setSuspended(now, a.Attempt, false, out)
		}
		switch {
		case a.suspension.on:
			short.add(a.Attempt, -1)
		case a.gone() || !wanted:
		case a.way(now) == proto.SuspendYield:
			y.slots.setSuspended(now, a.Attempt, true, out)
			short.add(a.Attempt, -1)
		case y.capacity.lending.on && short.lowers(a.Attempt):
			short.share(a.Attempt)
			long = max(long, a.level)
			if !a.long {
				slow = a.level
			}
		}
	}
	y.lower(now, long, slow, out)
}

// resumeOverdrawn has hosts share that have been suspended for too long, since they may hold a lock that the others wait for.
// If there is no room for all of them, they take turns.
func (y *yielding) resumeOverdrawn(now proto.Time, short shortage, out *Outbox) {
	spare := short.shareable - short.slots
	for _, a := range y.hosts.inOrder {
		if !a.gone() && (a.suspension.on || a.way(now) == proto.SuspendYield) {
			spare += a.Slots()
		}
	}
	for _, a := range y.hosts.inOrder {
		if a.suspension.on && a.suspension.overdrawn(now) && !a.gone() && spare >= a.Slots() {
			y.slots.setSuspended(now, a.Attempt, false, out)
			spare -= a.Slots()
		}
	}
	y.hosts.survey(now)
}

// lower is for the long hosts up to one level, and the slow ones up to another. Those of one level give way together.
func (y *yielding) lower(now proto.Time, long, slow int, out *Outbox) {
	for _, a := range y.slots.attempts {
		if a.Host() && !a.lowered && !a.gone() && (a.long && a.level <= long || a.level <= slow) {
			y.capacity.reclass(a, func() { a.lower(y.capacity.lending.lostBy(now), out) })
		}
	}
}

func (y *yielding) startDeferred(now proto.Time, out *Outbox) {
	y.deferred = false
	for _, a := range y.slots.attempts {
		if a.state == deferred && y.mayBegin(a) {
			y.slots.start(now, a, out)
		}
		y.deferred = y.deferred || a.state == deferred
	}
}
