package owner

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// placementTimeout is how long an owner lets the central's placements come in before it tells it
// again of the tasks that still wait.
const placementTimeout = time.Second

// demand is what the central has heard of a group.
type demand struct {
	mean       time.Duration // zero if it has heard nothing
	listed     bool          // it was told the size of each task
	plannedEnd proto.Time    // by its plan; zero without one
	reading    reading
}

func (d *demand) made() bool { return d.mean != 0 }

func (d *demand) forget() { d.mean, d.plannedEnd, d.reading = 0, 0, reading{} }

// centralLink is the owner's dealings with the scheduler that places long tasks, which may be this one.
type centralLink struct {
	self, chosen proto.NodeID // the latter is zero while there is none
	own          *central.Central
	fleet        *fleet.Fleet
	trials       *fleet.Trials
	jobs         *roster
	queuer       *queuer
	forecasts    *forecasts
	policy       *policy
}

func (c *centralLink) choose(now proto.Time, id proto.NodeID, out *Outbox) {
	for _, j := range c.jobs.inOrder() {
		for _, g := range j.groups.all {
			c.policy.withdraw(now, g, out)
		}
	}
	c.chosen = id
	c.own.Elected(now)
	c.trials.ReportAll(c.fleet)
	c.queuer.seekAgain(func(g *group) bool { return g.Lane() == proto.LongLane })
}

// mayPlace reports whether a central could place a group's long tasks. It could not keep up with
// where those of a job that spreads may go, nor with which workers are quiet enough for a secluded one.
func (c *centralLink) mayPlace(g *group) bool {
	return c.chosen != 0 && !g.job.spreads() && g.need.Seclusion == 0
}

// demand tells the central of some of a group's ready tasks, and of what else the message already has.
func (c *centralLink) demand(now proto.Time, g *group, d *proto.Demand, out *Outbox) {
	j := g.job
	d.Group, d.Need, d.Priority, d.Age, d.Mean = g.ID, g.Pool().Need, g.Rank().Priority, max(0, now-j.readySince()), max(1, j.times.Mean())
	d.Tenant, d.Weight, d.Deadline = j.held.tenant.Name, j.held.tenant.Weight(), j.nearDeadline()
	if d.Tasks == g.ready {
		g.cover.retry(proto.Never) // it makes up for any placements that were lost
	}
	g.cover.complete(g.ready)
	g.demand.mean = d.Mean
	c.send(now, d, out)
}

func (c *centralLink) send(now proto.Time, d *proto.Demand, out *Outbox) {
	if c.chosen != c.self {
		out.Send(c.chosen, d)
	} else {
		c.receive(now, c.self, d, out)
	}
}

// report takes what this owner has measured of a worker. Without a central, the next one is told.
func (c *centralLink) report(now proto.Time, v *fleet.Worker, found proto.Record) {
	changed := c.fleet.SetRecord(v.ID, found)
	if changed {
		c.own.WorkersChanged(now)
	}
	if c.chosen != 0 {
		c.trials.Report(v)
	}
}

// receive takes a message from another scheduler, for this one's central or for its owner.
func (c *centralLink) receive(now proto.Time, from proto.NodeID, m proto.Message, out *Outbox) {
	if d, ok := m.(*proto.Demand); ok {
		c.own.OnDemand(now, from, d, &out.Mail)
		c.hearOwn(now)
	} else {
		c.hear(now, m)
	}
}

// hearOwn follows each call of this scheduler's own central that may have told its owner something.
func (c *centralLink) hearOwn(now proto.Time) {
	for _, m := range c.own.TakeLocal() {
		c.hear(now, m)
	}
}

func (c *centralLink) hear(now proto.Time, m proto.Message) {
	switch m := m.(type) {
	case *proto.Planned:
		if g := c.jobs.groups[m.Group]; g != nil && g.demand.made() {
			g.demand.plannedEnd = now + m.Ends
			c.forecasts.note(now, g.job)
		}
	case *proto.Placed:
		if m.Group != 0 {
			c.awaitPlacements(now, c.jobs.groups[m.Group])
			return
		}
		for _, j := range c.jobs.inOrder() {
			for _, g := range j.groups.all {
				c.awaitPlacements(now, g)
			}
		}
	}
}

// awaitPlacements guards against placements that come to nothing, as when their worker dies.
func (c *centralLink) awaitPlacements(now proto.Time, g *group) {
	if g != nil && c.policy.leftToCentral(g) {
		g.cover.retry(now + max(placementTimeout, g.demand.mean/100))
		g.attend()
		c.jobs.touch(g.job)
	}
}
