// Package central decides which workers get long tasks. Every scheduler has a Central, which is at work while the
// others choose that scheduler. It knows of jobs only what their owners' demands say, its own scheduler's too.
// All its state is soft: owners and workers rebuild it.
package central

import (
	"fmt"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// placer is a policy's way of placing long tasks.
type placer interface {
	onDemand(now proto.Time, from proto.NodeID, m *proto.Demand, out *proto.Mail)
	// onDeclined takes a placement that found no room.
	onDeclined(now proto.Time, p *proto.Place, out *proto.Mail)
}

// Central takes demands from owners and vacancies from workers, and sends workers placements.
type Central struct {
	hosts   hosts
	owners  owners
	demands demands
	planner planner
	matcher matcher
	eager   eagerPlacer
	placer  placer // one of those two
}

// New must be configured before it is used. The planner is a name from package plan, [NoPlanner], or empty for the default.
func New(id proto.NodeID, f *fleet.Fleet, plannerName string, rates flow.Rates) *Central {
	c := &Central{hosts: hosts{fleet: f}, owners: owners{self: id}, demands: newDemands(f)}
	c.planner = planner{name: plannerName, rates: rates, hosts: &c.hosts, demands: &c.demands, owners: &c.owners, planAt: proto.Never}
	c.matcher = matcher{hosts: &c.hosts, demands: &c.demands, owners: &c.owners, planner: &c.planner}
	c.eager = eagerPlacer{hosts: &c.hosts, owners: &c.owners}
	return c
}

// Configure adopts a policy.
func (c *Central) Configure(policy proto.Policy) {
	if policy.Pooled {
		c.placer = &c.matcher
		return
	}
	c.demands.forget(func(proto.NodeID) bool { return true })
	c.eager.sendsMaps = policy.Refusals > 0
	c.placer = &c.eager
}

// OnDemand takes an owner's long tasks.
func (c *Central) OnDemand(now proto.Time, from proto.NodeID, m *proto.Demand, out *proto.Mail) {
	c.placer.onDemand(now, from, m, out)
}

// OwnerDown forgets the demands of an owner whose link has closed.
func (c *Central) OwnerDown(id proto.NodeID) {
	c.demands.forget(func(owner proto.NodeID) bool { return owner == id })
}

// Demands is how many are kept.
func (c *Central) Demands() int { return len(c.demands.byKey) }

// OnVacancy takes a worker's room, and fills it.
func (c *Central) OnVacancy(now proto.Time, v *fleet.Worker, m *proto.Vacancy, out *proto.Mail) {
	if m.Occupancy != nil {
		c.hosts.fleet.SetOccupancy(now, v, *m.Occupancy)
	}
	c.hosts.addVacancy(now, c.hosts.of(v), m)
	if m.Declined != nil {
		c.placer.onDeclined(now, m.Declined, out)
	}
	c.Fill(now, v, out)
}

// Fill gives the room that a worker is known to have to the best-ranked demands.
func (c *Central) Fill(now proto.Time, v *fleet.Worker, out *proto.Mail) {
	c.matcher.fill(now, c.hosts.of(v), out)
}

// OnLongLoad takes what long work a worker has left.
func (c *Central) OnLongLoad(now proto.Time, v *fleet.Worker, m *proto.LongLoad) {
	c.hosts.of(v).queued.set(now, m, v.General())
}

// WorkerUp is called once a worker is in the fleet.
func (c *Central) WorkerUp(now proto.Time, v *fleet.Worker) {
	c.hosts.add(now, v)
	c.WorkersChanged(now)
}

// WorkerStopped is called when a worker has begun to drain, or has just been taken out of the fleet.
func (c *Central) WorkerStopped(now proto.Time, v *fleet.Worker, out *proto.Mail) {
	h := c.hosts.of(v)
	h.vacant = vacancies{}
	c.WorkersChanged(now)
	for i := 0; v.Gone() && i < len(h.queued.owners); i++ {
		c.owners.tell(h.queued.owners[i], &proto.Placed{}, out) // their placements may have been lost with the link
	}
}

// WorkersChanged has the plans made again.
func (c *Central) WorkersChanged(now proto.Time) { c.planner.workersChanged(now) }

// Elected is called when the choice of central changes. What workers run by then is taken to have just begun.
func (c *Central) Elected(now proto.Time) {
	for h := range c.hosts.all {
		h.outlook.accounted = now
	}
}

// NextWake is when Tick is due.
func (c *Central) NextWake() proto.Time { return c.planner.nextWake() }

// Tick may return a request for plans, which the shell must solve.
func (c *Central) Tick(now proto.Time, out *proto.Mail) *PlanRequest {
	if c.NextWake() > now {
		return nil
	}
	return c.planner.tick(now, &c.matcher, out)
}

// Planned takes a request once [PlanRequest.Solve] has returned. It ignores one that it has given up on.
func (c *Central) Planned(now proto.Time, r *PlanRequest, out *proto.Mail) (awaited bool) {
	if r != c.planner.asked {
		return false
	}
	c.planner.onPlanned(now, r, &c.matcher, out)
	return true
}

// TakeLocal gives the messages for the owner in the same scheduler, which must take them after each call.
func (c *Central) TakeLocal() []proto.Message {
	local := c.owners.local
	c.owners.local = nil
	return local
}

// owners is the way to the owners of jobs.
type owners struct {
	self  proto.NodeID
	local []proto.Message
}

func (o *owners) tell(to proto.NodeID, m proto.Message, out *proto.Mail) {
	if to == o.self {
		o.local = append(o.local, m)
	} else {
		out.Send(to, m)
	}
}

// Audit checks the demands, and adds them to the users of their pools. Tests call it after every event.
func (c *Central) Audit(pools map[*fleet.Pool]int) error {
	for _, d := range c.demands.byKey {
		pools[d.pool]++
		if d.place.Queued() != (d.tasks > 0 && d.advice == nil) || d.place.Queued() && !c.demands.byPool[d.pool].entry.Listed() {
			return fmt.Errorf("g%d is queued wrongly at the central", d.group)
		}
		if d.advice != nil && (d.advice.demand != d || d.tasks > 0 && c.NextWake() == proto.Never) {
			return fmt.Errorf("g%d keeps to a plan that is never renewed", d.group)
		}
	}
	return nil
}

// Plans reports whether a group's demand follows a plan, and so may pass up a free slot.
func (c *Central) Plans(owner proto.NodeID, group proto.GroupID) bool {
	d := c.demands.byKey[demandKey{owner, group}]
	return d != nil && d.advice != nil
}

// WeighsWorkers reports whether it matters to the plans which worker a long task gets.
func (c *Central) WeighsWorkers() bool { return c.planner.weighsWorkers() }
