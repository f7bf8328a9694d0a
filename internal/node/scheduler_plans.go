package node

import (
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/plan"
)

// planTime ends the searches of a request that its steps have not ended.
const planTime = 20 * time.Millisecond

// solve plans away from the lock, so no event waits for it. It is called under the lock.
func (s *Scheduler) solve(request *core.PlanRequest) {
	if s.closed {
		return
	}
	s.running.Go(func() {
		end := time.Now().Add(planTime)
		request.Solve(plan.Budget{Steps: core.PlanSteps, Stop: func() bool { return time.Now().After(end) }}, rand.Uint64())
		s.step(func(now core.Time) { s.core.Planned(now, request, &s.out) })
	})
}
