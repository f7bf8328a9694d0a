package owner

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// placedPatience is how long an owner lets the central's placements come in before it reports
// again the tasks that still wait.
const placedPatience = time.Second

// SetCentral names the scheduler that places long tasks: this one, another that it is linked to,
// or zero for none. With none, the owner probes for its long jobs itself.
func (s *Scheduler) SetCentral(now proto.Time, id proto.NodeID, out *Outbox) {
	if id == s.centralID {
		return
	}
	for _, j := range s.jobsInOrder() {
		for _, g := range j.groups {
			s.withdraw(now, g, out)
		}
	}
	s.centralID = id
	for _, v := range s.fleet.workers {
		if v.accounted = now; v.measured != nil && v.found != (proto.Record{}) {
			s.measurements.report(v)
		}
	}
	s.solicitAgain(func(g *group) bool { return g.lane == proto.LongLane })
	s.settle(now, out)
}

// SchedulerDown makes the central forget the demands of an owner whose link has closed.
func (s *Scheduler) SchedulerDown(id proto.NodeID) {
	s.central.forget(func(owner proto.NodeID) bool { return owner == id })
}

// hasCentral reports whether the central may place a group's long tasks. It could not keep up with
// where those of a job that spreads may go, nor with which workers are quiet enough for a secluded one.
func (s *Scheduler) hasCentral(g *group) bool {
	return s.centralID != 0 && g.job.running == nil && g.need.Seclusion == 0 && (!s.policy.Pooled || !g.job.tenant.probesItself())
}

func (s *Scheduler) leftToCentral(g *group) bool { return g.lane == proto.LongLane && s.hasCentral(g) }

// demand keeps the central's picture of a group good enough. Too high a count costs only claims
// that find nothing, so a falling one is not reported until it reaches zero.
func (s *Scheduler) demand(now proto.Time, g *group, out *Outbox) {
	j, mean := g.job, g.job.estimate.Mean()
	if g.ready == 0 {
		s.withdraw(now, g, out)
		return
	}
	rerank := s.policy.Pooled && (mean > g.demandMean*3/2 || mean < g.demandMean*2/3)
	if (j.Spec.QoS != nil || g.plannedEnd != 0) && s.policy.Pooled {
		rerank = (mean - g.demandMean).Abs() > g.demandMean/10 // its plan leaves little to spare
	}
	rerank = rerank || !g.listed && s.listsSizes(g)
	if g.ready <= g.covered && !rerank {
		return
	}
	d := &proto.Demand{Group: g.id, Need: g.pool.need, Tasks: g.ready, Priority: g.rank.Priority, Age: now - j.arrival, Mean: mean}
	d.Tenant, d.Weight, d.Deadline = j.tenant.name, j.tenant.effective, j.nearDeadline()
	if s.policy.Pooled {
		d.Aims, d.News = s.aimsFor(now, g), s.measurements.takeNews()
	} else {
		d.Tasks -= g.covered
	}
	if d.Tasks == g.ready {
		g.nextRound = proto.Never // it makes up for any placements that were lost
	}
	g.covered, g.demandMean = g.ready, mean
	s.tell(now, s.centralID, d, out)
}

func (s *Scheduler) withdraw(now proto.Time, g *group, out *Outbox) {
	if g.demandMean != 0 && s.policy.Pooled {
		s.tell(now, s.centralID, &proto.Demand{Group: g.id}, out)
	}
	g.demandMean, g.plannedEnd = 0, 0
}

// onPlaced guards against placements that come to nothing, as when their worker dies.
func (s *Scheduler) onPlaced(now proto.Time, p *proto.Placed) {
	if p.Group != 0 {
		s.awaitPlacements(now, s.groups[p.Group])
		return
	}
	for _, j := range s.jobsInOrder() {
		for _, g := range j.groups {
			s.awaitPlacements(now, g)
		}
	}
}

func (s *Scheduler) awaitPlacements(now proto.Time, g *group) {
	if g != nil && s.leftToCentral(g) {
		g.nextRound = now + max(placedPatience, g.demandMean/100)
		g.attend()
		s.touch(g.job)
	}
}
