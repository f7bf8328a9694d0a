package sim

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/owner"
	planning "github.com/harrier-sched/harrier/internal/plan"
)

// planDelay is what a plan takes. A clock would make runs differ, so only steps end its search.
const planDelay = 2 * time.Millisecond

// solve answers the central's request for a plan, if its last event made one.
func (s *simulation) solve(n *node) {
	request := s.out.Plan
	if request == nil {
		return
	}
	s.planned++
	request.Solve(planning.Budget{Steps: central.PlanSteps}, s.Seed+uint64(s.planned))
	answer := func() {
		n.scheduler.Planned(s.now, request, &s.out)
		s.carryOut(n)
	}
	if f := s.faults; f == nil {
		s.events.push(s.now+planDelay, answer)
	} else if f.slowPlans && f.oneIn(4) {
		f.later(n.daemon, f.outage(), answer)
	} else {
		f.later(n.daemon, planDelay, answer)
	}
}

// noteForecast keeps what a client would first read in a job's status: once there has been time for
// a plan and a few messages, but within a tenth of a task's estimate.
func (s *simulation) noteForecast(n *node, number int, j *owner.Job) {
	s.events.push(s.now+min(8*s.Delay+3*planDelay, s.estimates[number]/10), func() {
		if f := n.scheduler.Forecast(s.now, j); f != nil {
			f.Remaining += s.now - s.origin - s.jobs[number].Due
			s.forecasts[number] = *f
		}
	})
}
