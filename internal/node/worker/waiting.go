package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
)

// lendAfter is how long a transfer keeps its slot to itself.
const lendAfter = 250 * time.Millisecond

// parent is an attempt as the clients that act for it see it.
type parent struct{ *taskContext }

func (p parent) Heritage() nest.Heritage {
	h := nest.Heritage{Depth: p.depth + 1, Opportunistic: p.opportunistic}
	if p.tenant != job.DefaultTenant {
		h.Tenant = p.tenant
	}
	if a := p.audit; a.Confined() {
		h.Audit = &job.Audit{SubmittedBy: a.ActsAs, ActsAs: a.ActsAs, NoCommands: a.NoCommands}
		h.Token = p.slot.slots.supplies.key().TaskToken(a.ActsAs)
	}
	return h
}

func (p parent) Wait() (done func()) {
	p.countWaits(1)
	return func() { p.countWaits(-1) }
}

// inSlot runs an event, unless the attempt has left its slot. What a function has begun may outlive it.
func (c *taskContext) inSlot(event func(now proto.Time, s *slot)) {
	c.slot.slots.node.Step(func(now proto.Time) {
		if s := c.slot; s.ctx == c && s.attempt != nil {
			event(now, s)
		}
	})
}

// countWaits tells the core when the first wait begins and the last ends.
func (c *taskContext) countWaits(change int) {
	c.inSlot(func(now proto.Time, s *slot) {
		waited := s.waits > 0
		s.waits += change
		if waits := s.waits > 0; waits != waited {
			c.slot.slots.core.SetWaiting(now, s.attempt, waits, c.slot.slots.out)
		}
	})
}

// stall stops the attempt's clock while it moves data or waits for room, and lends its slot if that lasts.
func (c *taskContext) stall() (done func()) {
	c.inSlot(func(now proto.Time, s *slot) {
		if s.stalls == 0 {
			s.stalledAt = now
			s.attempt.StopClock()
		}
		s.stalls++
	})
	lend := time.AfterFunc(lendAfter, func() { c.countWaits(1) })
	return func() {
		if lent := !lend.Stop(); lent {
			c.countWaits(-1)
		}
		c.inSlot(func(now proto.Time, s *slot) {
			s.stalls--
			if s.stalls == 0 {
				c.slot.slots.core.ResumeClock(s.attempt, now-s.stalledAt)
			}
		})
	}
}
