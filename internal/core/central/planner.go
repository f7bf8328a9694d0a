package central

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/plan"
	"github.com/harrier-sched/harrier/internal/plan/flow"
	"github.com/harrier-sched/harrier/internal/reuse"
)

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
	MaxPlanTasks   = 256     // of one demand
	MaxFlowTasks   = 1024    // the same, where they are placed by what they read
	MaxPlanDemands = 32      // by rank; as many choosy ones again take turns
	maxPlanSlots   = 256     // that one demand is planned on
	maxOutlook     = 1 << 16 // slots times demands, though a request always has room for two demands

	// PlanTimeout is how long demands wait for an answer before they take any slot.
	PlanTimeout = 2 * time.Second
	// After an answer the central rests, for longer the more it had to go through.
	planRest    = 2 * time.Millisecond
	restPerItem = time.Microsecond
	// While tasks wait, plans are renewed after a quarter of a task's time, but no more often than this.
	minPlanLife = 50 * time.Millisecond
)

// planner decides when to plan and for which demands, and takes the answers.
type planner struct {
	name    string
	rates   flow.Rates
	hosts   *hosts
	demands *demands
	owners  *owners

	advised   []*advice // those that the last answer was for
	asked     *PlanRequest
	kept      []*host // whose free slots wait for the next request
	planAt    proto.Time
	restUntil proto.Time
	traffic   traffic

	round      int  // requests so far
	staleRound int  // a demand whose last round was no later is owed another
	leftOut    bool // the last round had no room for some choosy demands, which take no slot meanwhile
}

// weighsWorkers reports whether it matters which worker a long task gets.
func (p *planner) weighsWorkers() bool { return p.name != NoPlanner && p.hosts.fleet.Unequal() }

// wantsPlan is false where all plans are alike: for equal tasks on equal workers, and for a job in
// a hurry that has tasks enough for every slot that comes free.
func (p *planner) wantsPlan(d *demand) bool {
	ordered := p.name != NoPlanner && d.aims.sizes != nil
	return d.flows() || (p.weighsWorkers() || ordered) && (d.aims.choosy() || d.tasks <= MaxPlanTasks)
}

// mustWait reports whether a demand may take no slot without a plan.
func (p *planner) mustWait(d *demand) bool {
	return d.aims.choosy() && p.wantsPlan(d) && d.pool.General() > 0
}

// consider holds a new demand back until it has a plan. One that replaces an old one keeps to the old plan meanwhile.
func (p *planner) consider(now proto.Time, d, old *demand) {
	var kept *advice
	if old == nil {
		p.traffic.noteDemand(now)
	} else {
		d.round, kept = old.round, old.advice
	}
	if p.wantsPlan(d) || d.reading != nil { // whose tasks may all be on their way, and yet be declined
		d.advice = cmp.Or(kept, &advice{})
		d.advice.demand = d
	}
	if d.advice != nil || p.weighsWorkers() {
		p.replanAt(now)
	}
}

// withdrawn lets a demand that was left out have the place of an old one, which may be nil.
func (p *planner) withdrawn(now proto.Time, old *demand) {
	if old != nil && old.advice != nil && p.leftOut {
		p.replanAt(now)
	}
}

// slotUnused is called when no demand takes a free slot. One of those that were left out might.
func (p *planner) slotUnused(now proto.Time) {
	if p.leftOut {
		p.replanAll(now)
	}
}

func (p *planner) replanAt(at proto.Time) { p.planAt = min(p.planAt, at) }

// replanAll has rounds follow one another until each choosy demand has been in one.
func (p *planner) replanAll(now proto.Time) {
	p.staleRound = p.round
	p.replanAt(now)
}

// workersChanged also covers the change that leaves the workers equal, and the plans out of date.
func (p *planner) workersChanged(now proto.Time) {
	if len(p.demands.byKey) == 0 || !p.weighsWorkers() && p.asked == nil && len(p.advised) == 0 {
		return
	}
	p.replanAll(now)
	for _, d := range p.demands.byKey {
		if p.mustWait(d) {
			p.demands.hold(d) // a new worker's vacancy may come before the next round
		}
	}
}

// bestAdvised is the best-ranked of the demands with plans that take a vacancy, and of one without.
func (p *planner) bestAdvised(now proto.Time, h *host, kind vacancy, best *demand) *demand {
	for _, a := range p.advised {
		if d := a.demand; d != nil && (best == nil || d.Before(best)) && d.left(kind) > 0 && d.fits(h, kind) > 0 && d.accepts(now, h, kind) {
			best = d
		}
	}
	return best
}

// takeStep gives a step of a plan to a worker, and returns the size of its task.
func (p *planner) takeStep(now proto.Time, d *demand, h *host) time.Duration {
	a, i := d.advice, d.stepFor(now, h)
	size := a.steps[i].size
	a.steps = slices.Delete(a.steps, i, i+1)
	if p.asked != nil {
		a.taken = append(a.taken, step{host: h, size: size})
	}
	d.aims.take(size, h.Info.Cost*float64(d.kind.Width())*d.timeOn(h, size).Seconds())
	if len(a.steps) == 0 && d.tasks > 1 {
		p.replanAt(now)
	}
	return size
}

func (p *planner) nextWake() proto.Time {
	if p.asked != nil {
		return p.asked.at + PlanTimeout
	}
	return max(p.planAt, p.restUntil)
}

// tick starts a round of planning, or gives up on the one that is out.
func (p *planner) tick(now proto.Time, m *matcher, out *proto.Mail) *PlanRequest {
	waiting := p.demands.waiting()
	if p.asked != nil {
		kept := slices.Concat(p.asked.kept, p.kept)
		p.asked, p.kept = nil, nil
		for _, d := range waiting {
			m.release(now, d, out)
		}
		m.passOn(now, kept, out)
		p.replanAt(now + PlanTimeout)
		return nil
	}
	chosen, others := p.choose(now, waiting)
	kept := p.kept
	p.kept = nil
	p.restUntil = now + planRest + time.Duration(len(waiting))*restPerItem
	if len(chosen) == 0 {
		p.advised = reuse.Emptied(p.advised)
		for _, d := range others {
			m.release(now, d, out)
		}
		m.passOn(now, kept, out)
		return nil
	}
	p.round++
	for _, d := range chosen {
		d.round = p.round
	}
	p.traffic.measure(p.hosts)
	p.asked = p.request(now, chosen, others)
	p.asked.kept = kept
	return p.asked
}

// choose holds the best-ranked demands for plans, and sets the time of the next round. The others take whatever
// slots those pass up. Choosy demands must not do that, so the ones further back are held too, and take turns.
func (p *planner) choose(now proto.Time, waiting []*demand) (chosen, others []*demand) {
	most := max(2, min(MaxPlanDemands, maxOutlook/max(1, p.hosts.fleet.Slots())))
	var choosy []*demand
	p.planAt = proto.Never
	for _, d := range waiting {
		wants := p.wantsPlan(d)
		if wants || p.weighsWorkers() {
			p.replanAt(now + max(minPlanLife, d.work.Mean/4))
		}
		switch {
		case !wants || d.pool.General() == 0 || len(chosen) == most && !d.aims.choosy():
			others = append(others, d)
			continue
		case len(chosen) < most:
			chosen = append(chosen, d)
		default:
			choosy = append(choosy, d)
		}
		p.demands.hold(d)
	}
	slices.SortStableFunc(choosy, func(a, b *demand) int { return cmp.Compare(a.round, b.round) })
	p.leftOut = len(choosy) > most
	if p.leftOut && choosy[most].round <= p.staleRound {
		p.replanAt(now)
	}
	return append(chosen, choosy[:min(most, len(choosy))]...), others
}

func (p *planner) onPlanned(now proto.Time, r *PlanRequest, m *matcher, out *proto.Mail) {
	p.asked, p.advised = nil, reuse.Emptied(p.advised)
	p.restUntil = max(p.restUntil, now+planRest+time.Duration(len(r.slots)*len(r.parts))*restPerItem)
	for i := range r.parts {
		part := &r.parts[i]
		a, d := part.advice, part.advice.demand
		if d == nil {
			continue
		}
		if part.flow != nil {
			a.steps, p.advised = nil, append(p.advised, a)
			if d.reading == nil { // its owner has since stopped listing
				p.replanAt(now)
				continue
			}
			d.reading.answer = part.flow.answer
			m.start(now, d, part.flow.starts, out)
			m.seek(now, d, out)
			continue
		}
		if len(part.steps) == 0 {
			m.release(now, d, out)
			continue
		}
		if len(part.steps) == part.tasks && (part.end-a.toldEnd).Abs() > (part.end-now)/20 {
			a.toldEnd = part.end
			p.owners.tell(d.owner, &proto.Planned{Group: d.group, Ends: part.end - now}, out)
		}
		a.adopt(part.steps)
		p.advised = append(p.advised, a)
		before := d.tasks
		m.seek(now, d, out)
		// A plan for very many tasks sees only some of the slots, and the next one will see others.
		if d.tasks > 0 && (part.narrowed && d.tasks < before || len(a.steps) == 0) {
			p.replanAt(now)
		}
	}
	for _, old := range r.others {
		switch d := p.demands.byKey[old.demandKey]; {
		case d == nil:
		case p.mustWait(d): // the workers have changed since the request
			p.replanAt(now)
		default:
			m.release(now, d, out)
		}
	}
	m.passOn(now, r.kept, out)
}
