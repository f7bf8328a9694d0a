package node

import (
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/plan"
)

// The searches of a request pace themselves to end within searchSteps and searchTime. planTime cuts all planning short.
const (
	searchSteps = 500_000
	searchTime  = 15 * time.Millisecond
	planTime    = 20 * time.Millisecond
)

// solve plans away from the lock, so no event waits for it. It is called under the lock.
func (s *Scheduler) solve(request *central.PlanRequest) {
	if s.closed {
		return
	}
	s.running.Go(func() {
		start := time.Now()
		request.Solve(plan.Budget{
			Steps: searchSteps,
			Used:  func() float64 { return float64(time.Since(start)) / float64(searchTime) },
			Stop:  func() bool { return time.Since(start) > planTime },
		}, rand.Uint64())
		s.step(func(now proto.Time) { s.core.Planned(now, request, &s.out) })
	})
}
