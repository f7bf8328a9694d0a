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

	free        job.Resources // neither in use nor claimed
	running     int           // slots that attempts take
	restricted  int           // of those, the ones of tasks that are long, or whose jobs are unproven
	stated      int           // and the ones of tasks that are only said to be short
	claimed     int           // slots that claims hold
	claimedLong int           // of those, the ones for long tasks
	secluded    int           // claimed or started tasks beside which nothing may start

	lending lending
	tenants *fair.Tenants
}

// room is the slots in which tasks may start now. It enforces the reserve and the limits of lending:
// however tasks came, those that have not been seen to be short never take more than their share.
func (c *capacity) room() proto.Room {
	if c.draining || c.secluded > 0 {
		return proto.Room{}
	}
	general := c.total - c.share.Reserved - c.restricted - c.claimedLong
	free := c.total - c.running - c.claimed
	stated := min(free+c.lending.of(c.lending.long), c.total+c.share.Stated-c.restricted-c.stated-c.claimedLong)
	stated = max(0, stated)
	return proto.Room{
		Slots: max(0, free+c.lending.of(c.lending.hosts())), Stated: stated,
		Pilots: max(0, min(stated, general+c.share.Pilots)), General: max(0, min(stated, general)),
	}
}

// lent is how many slots the hosts are short of.
func (c *capacity) lent() int { return max(0, c.running-c.total) }

func (c *capacity) idle() bool { return c.room().Slots > 0 }

func (c *capacity) offer() proto.Offer { return proto.Offer{Room: c.room(), Free: c.free} }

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
	if a.kind != nil {
		c.free = c.free.Plus(a.kind.Resources, -by)
	}
	c.tenants.AddRunning(a.kind, by)
}

// addClassed is the part of addRunning that changes when an attempt turns long, or is lowered.
func (c *capacity) addClassed(a *Attempt, slots int) {
	switch {
	case a.long || a.Lane > proto.StatedLane:
		c.restricted += slots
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
	if kind != nil {
		c.free = c.free.Plus(kind.Resources, -tasks)
	}
	if kind.SecludedFor() > 0 {
		c.addSecluded(tasks)
	}
	c.tenants.AddClaimed(kind, tasks)
}

func (c *capacity) addSecluded(tasks int) { c.secluded += tasks }
