package worker

import (
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker/fair"
	"github.com/harrier-sched/harrier/internal/job"
)

// capacity counts what attempts and claims take of the worker. Every start and every claim
// stays within its room, so that is where to change what a slot may hold, and when.
type capacity struct {
	total     int // slots
	resources job.Resources
	share     hybrid.Share
	draining  bool
	resting   bool // since its machine has run out of memory

	taken       job.Resources // in use or claimed, which with lending may be more than there is
	free        job.Resources // the rest, as far as a task could use it
	gpus        gpus
	running     int // slots that attempts take
	restricted  int // of those, the ones of tasks that are long, or whose jobs are unproven
	stated      int // and the ones of tasks that are only said to be short
	borrowing   int // and, of the restricted ones, those of leases that may take the reserve
	claimed     int // slots that claims hold
	claimedLong int // of those, the ones for long tasks
	secluded    int // claimed or started tasks beside which nothing may start

	lending lending
	tenants *fair.Tenants
}

// room is the slots in which tasks may start now. It enforces the reserve and the limits of lending:
// however tasks came, those that have not been seen to be short never take more than their share.
func (c *capacity) room() proto.Room {
	if c.closed() {
		return proto.Room{}
	}
	l := &c.lending
	general, vacated := c.general(), l.vacated()
	free := c.total - c.running - c.claimed + vacated
	stated := max(0, min(free+l.of(l.longHosts()), c.unseen()+vacated))
	return proto.Room{
		Slots: max(0, free+l.of(l.hosts())), Stated: stated,
		Pilots: max(0, min(stated, general+vacated+c.share.Pilots)), General: max(0, min(stated, general)),
	}
}

// general is the slots outside the reserve that no task takes which is, or may be, long.
func (c *capacity) general() int { return c.total - c.share.Reserved - c.restricted - c.claimedLong }

// unseen is how many more slots may go to tasks that have not been seen to be short.
func (c *capacity) unseen() int {
	return c.total + c.share.Stated - c.restricted - c.stated - c.claimedLong
}

// lent is how many slots the hosts are short of. Being short of a part of their CPU counts as being short of that part of their slots.
func (c *capacity) lent() int {
	l := &c.lending
	slots := max(0, c.running-l.vacated()-c.total)
	if cpu := l.cpu - l.vacatedCPU(); cpu > 0 {
		slots = max(slots, int((int64(l.hosts())*min(cpu, c.cpuBeyond())+cpu-1)/cpu))
	}
	return slots
}

// cpuBeyond is the declared CPU that is taken beyond the worker's own.
func (c *capacity) cpuBeyond() int64 {
	return max(0, c.taken.Of(job.CPU)-c.lending.vacatedCPU()-c.resources.Of(job.CPU))
}

func (c *capacity) closed() bool { return c.draining || c.resting || c.secluded > 0 }

func (c *capacity) idle() bool { return c.room().Slots > 0 }

func (c *capacity) offer() proto.Offer {
	offer := proto.Offer{Room: c.room(), Free: c.free}
	if c.lending.cpu > 0 && c.lending.open() {
		offer.Lent = c.lentCPU()
	}
	return offer
}

// lentCPU keeps the same part for tasks that were seen to be short as it does of the slots.
func (c *capacity) lentCPU() proto.LentCPU {
	all := c.resources.Of(job.CPU)
	lent := min(c.lending.cpu-c.lending.vacatedCPU(), all)
	if c.lending.throttled {
		lent = lent * sustainedQuarters / 4
	}
	stated, beyond := min(lent, all*int64(c.share.Stated)/int64(c.total)), c.cpuBeyond()
	return proto.LentCPU{Short: max(0, lent-beyond), Stated: max(0, stated-beyond)}
}

// slotsFor is how many slots a lane could take if the worker were empty.
func (c *capacity) slotsFor(lane proto.Lane) int {
	general := c.total - c.share.Reserved
	return proto.Room{Slots: c.total, General: general, Pilots: min(c.total, general+c.share.Pilots), Stated: c.total}.ForLane(lane)
}

func (c *capacity) status() proto.WorkerStatus {
	return proto.WorkerStatus{Reserved: c.share.Reserved, Pilots: c.share.Pilots, Stated: c.share.Stated, Draining: c.draining}
}

func (c *capacity) setShare(share hybrid.Share) { c.share = share }

func (c *capacity) drain() { c.draining = true }

// addRunning counts an attempt that starts (by is 1) or has stopped (by is -1).
func (c *capacity) addRunning(a *Attempt, by int) {
	slots := by * a.Slots()
	c.running += slots
	c.addClassed(a, slots)
	c.gpus.add(a, by)
	c.take(a.kind.Amounts(), by)
	c.tenants.AddRunning(a.kind, by)
}

func (c *capacity) take(amounts job.Resources, times int) {
	if len(amounts) > 0 {
		c.taken = c.taken.Plus(amounts, times)
		c.free = c.usable(c.resources.Plus(c.taken, -1), c.gpus)
	}
}

// usable corrects the count of free GPUs for how they are divided. What claims hold is on no GPU yet.
func (c *capacity) usable(free job.Resources, left gpus) job.Resources {
	if len(left) == 0 {
		return free
	}
	claimed := c.taken.Of(job.GPU) - c.gpus.placed(c.resources.Of(job.GPU))
	return free.With(job.GPU, max(0, left.usable()-claimed))
}

// reclass makes a change to an attempt, and counts it anew.
func (c *capacity) reclass(a *Attempt, change func()) {
	c.addClassed(a, -a.Slots())
	change()
	c.addClassed(a, a.Slots())
}

// addClassed is the part of addRunning that depends on how an attempt stands.
func (c *capacity) addClassed(a *Attempt, slots int) {
	switch {
	case a.restricted():
		c.restricted += slots
		if a.tenancy != nil && a.tenancy.lease.terms.Borrows {
			c.borrowing += slots
		}
	case a.Lane == proto.StatedLane:
		c.stated += slots
	}
	c.lending.add(a, slots)
}

// addClaimed counts the tasks that a claim holds room for or, if they are negative, has let go.
func (c *capacity) addClaimed(kind *proto.Kind, long bool, tasks int) {
	slots := tasks * kind.Width()
	c.claimed += slots
	if long {
		c.claimedLong += slots
	}
	c.take(kind.Amounts(), tasks)
	if kind.SecludedFor() > 0 {
		c.addSecluded(tasks)
	}
	c.tenants.AddClaimed(kind, tasks)
}

func (c *capacity) addSecluded(tasks int) { c.secluded += tasks }
