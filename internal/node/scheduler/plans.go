package scheduler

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

// solve plans away from the lock, so no event waits for it. It needs the lock.
func (o *owner) solve(request *central.PlanRequest) {
	if o.node.Closed() {
		return
	}
	o.node.Go(func() {
		start := time.Now()
		request.Solve(plan.Budget{
			Steps: searchSteps,
			Used:  func() float64 { return float64(time.Since(start)) / float64(searchTime) },
			Stop:  func() bool { return time.Since(start) > planTime },
		}, rand.Uint64())
		o.node.Step(func(now proto.Time) { o.core.Planned(now, request, &o.out) })
	})
}
