package worker

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// parent is an attempt as the clients that act for it see it.
type parent struct{ *taskContext }

func (p parent) ChildDepth() int { return p.depth + 1 }

func (p parent) Wait() (done func()) {
	p.countWaits(1)
	return func() { p.countWaits(-1) }
}

// countWaits tells the core when the first wait begins and the last ends. A wait may outlive its attempt.
func (p parent) countWaits(change int) {
	ss, s := p.slots, p.slot
	ss.node.Step(func(now proto.Time) {
		if s.ctx != p.taskContext || s.attempt == nil {
			return
		}
		waited := s.waits > 0
		s.waits += change
		if waits := s.waits > 0; waits != waited {
			ss.core.SetWaiting(now, s.attempt, waits, ss.out)
		}
	})
}
