package owner

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/plan"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// This file decides when to plan and for which demands, and takes the answers.

// NoPlanner is the name under which long tasks take the next free slot.
const NoPlanner = "none"

// CheckPlanner says what is wrong with the name of a central's planner. Empty is the default.
func CheckPlanner(name string) error {
	if err := plan.Check(name); err != nil && name != NoPlanner {
		return job.Errorf(job.Invalid, "planner: %v, or %s", err, NoPlanner)
	}
	return nil
}

// The bounds on planning.
const (
	maxPlanTasks   = 256     // of one demand
	maxPlanSlots   = 256     // that one demand is planned on
	maxPlanDemands = 32      // by rank; as many choosy ones again take turns
	maxOutlook     = 1 << 16 // slots times demands, though a request always has room for two demands

	// planPatience is how long demands wait for an answer before they take any slot.
	planPatience = 2 * time.Second
	// After an answer the central rests, for longer the more it had to go through.
	planRest    = 2 * time.Millisecond
	restPerItem = time.Microsecond
	// While tasks wait, plans are renewed after a quarter of a task's time, but no more often than this.
	minPlanLife = 50 * time.Millisecond
)

// planning is the central's state beside the demands.
type planning struct {
	planner   string
	advised   []*advice // those that the last answer was for
	asked     *PlanRequest
	planAt    proto.Time
	restUntil proto.Time
	traffic   traffic

	round      int  // requests so far
	staleRound int  // a demand whose last turn was no later is owed another
	leftOut    bool // the last round had no room for some choosy demands, which take no slot meanwhile
}

// weighs reports whether it matters which worker a long task gets.
func (c *central) weighs() bool { return c.planner != NoPlanner && c.owner.fleet.unequal() }

// wantsPlan is false where all plans are alike: for equal tasks on equal workers, and for a job in
// a hurry that has tasks enough for every slot that comes free.
func (c *central) wantsPlan(d *demand) bool {
	ordered := c.planner != NoPlanner && d.sizes != nil
	return (c.weighs() || ordered) && (d.choosy() || d.tasks <= maxPlanTasks)
}

// consider holds a new demand back until it has a plan. An updated one keeps to the old plan meanwhile.
func (c *central) consider(now proto.Time, d *demand, old *advice) {
	if c.wantsPlan(d) {
		d.advice = cmp.Or(old, &advice{})
		d.advice.demand = d
	}
	if d.advice != nil || c.weighs() {
		c.replanAt(now)
	}
}

func (c *central) replanAt(at proto.Time) { c.planAt = min(c.planAt, at) }

// replanAll has rounds follow one another until each choosy demand has had a turn.
func (c *central) replanAll(now proto.Time) {
	c.staleRound = c.round
	c.replanAt(now)
}

// mustWait reports whether a demand may take no slot without a plan.
func (c *central) mustWait(d *demand) bool { return d.choosy() && c.wantsPlan(d) && d.pool.general > 0 }

// workersChanged also covers the change that leaves the workers equal, and the plans out of date.
func (c *central) workersChanged(now proto.Time) {
	if len(c.demands) > 0 && (c.weighs() || c.asked != nil || len(c.advised) > 0) {
		c.replanAll(now)
		for _, d := range c.demands {
			if c.mustWait(d) {
				c.hold(d) // a new worker's vacancy may come before the next round
			}
		}
	}
}

func (c *central) nextWake() proto.Time {
	if c.asked != nil {
		return c.asked.at + planPatience
	}
	return max(c.planAt, c.restUntil)
}

func (c *central) tick(now proto.Time, out *Outbox) {
	if c.nextWake() > now {
		return
	}
	waiting := make([]*demand, 0, len(c.demands))
	for _, d := range c.demands {
		if d.tasks > 0 {
			waiting = append(waiting, d)
		}
	}
	slices.SortFunc(waiting, func(a, b *demand) int {
		if a.Before(b) {
			return -1
		}
		return 1
	})
	if c.asked == nil {
		c.replan(now, waiting, out)
		return
	}
	c.asked = nil
	for _, d := range waiting {
		c.release(now, d, out)
	}
	c.replanAt(now + planPatience)
}

// replan asks for plans for the best-ranked demands. Those further back take whatever slots these
// pass up, unless they are choosy.
func (c *central) replan(now proto.Time, waiting []*demand, out *Outbox) {
	most := max(2, min(maxPlanDemands, maxOutlook/max(1, c.owner.fleet.slots)))
	var chosen, choosy, others []*demand
	c.planAt = proto.Never
	for _, d := range waiting {
		wants := c.wantsPlan(d)
		if wants || c.weighs() {
			c.replanAt(now + max(minPlanLife, d.mean/4))
		}
		switch {
		case !wants || d.pool.general == 0 || len(chosen) == most && !d.choosy():
			others = append(others, d)
			continue
		case len(chosen) < most:
			chosen = append(chosen, d)
		default:
			choosy = append(choosy, d)
		}
		c.hold(d)
	}
	slices.SortStableFunc(choosy, func(a, b *demand) int { return cmp.Compare(a.turn, b.turn) })
	if c.leftOut = len(choosy) > most; c.leftOut && choosy[most].turn <= c.staleRound {
		c.replanAt(now)
	}
	c.restUntil = now + planRest + time.Duration(len(waiting))*restPerItem
	if chosen = append(chosen, choosy[:min(most, len(choosy))]...); len(chosen) == 0 {
		c.advised = reuse.Emptied(c.advised)
		for _, d := range others {
			c.release(now, d, out)
		}
		return
	}
	c.round++
	for _, d := range chosen {
		d.turn = c.round
	}
	c.asked = c.request(now, chosen)
	c.asked.others, out.Plan = others, c.asked
}

// Planned takes the answer to the request in an Outbox, once [PlanRequest.Solve] has returned.
func (s *Scheduler) Planned(now proto.Time, r *PlanRequest, out *Outbox) {
	if c := &s.central; r == c.asked {
		c.onPlanned(now, r, out)
		s.settle(now, out)
	}
}

func (c *central) onPlanned(now proto.Time, r *PlanRequest, out *Outbox) {
	c.asked, c.advised = nil, reuse.Emptied(c.advised)
	c.restUntil = max(c.restUntil, now+planRest+time.Duration(len(r.slots)*len(r.parts))*restPerItem)
	for i := range r.parts {
		part := &r.parts[i]
		a, d := part.advice, part.advice.demand
		if d == nil {
			continue
		}
		if len(part.steps) == 0 {
			c.release(now, d, out)
			continue
		}
		if len(part.steps) == part.tasks && (part.end-a.toldEnd).Abs() > (part.end-now)/20 {
			a.toldEnd = part.end
			c.owner.tell(now, d.owner, &proto.Planned{Group: d.group, Ends: part.end - now}, out)
		}
		a.adopt(part.steps)
		c.advised = append(c.advised, a)
		before := d.tasks
		// A plan for very many tasks sees only some of the slots, and the next one will see others.
		if c.seek(now, d, out); d.tasks > 0 && (part.narrowed && d.tasks < before || len(a.steps) == 0) {
			c.replanAt(now)
		}
	}
	for _, d := range r.others {
		if d = c.demands[d.demandKey]; d != nil && c.mustWait(d) {
			c.replanAt(now) // the workers have changed since the request
		} else if d != nil {
			c.release(now, d, out)
		}
	}
}
