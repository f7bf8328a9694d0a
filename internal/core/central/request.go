package central

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/plan"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

const (
	// PlanSteps is the least budget of one request, which its demands share, and all that equal tasks get.
	PlanSteps = 20_000
	// uncertainty is the share by which estimates are taken to be off.
	uncertainty = 0.3
)

// PlanRequest is a copy of what the central needs plans for. The shell calls Solve, on any goroutine,
// and then hands it back to the scheduler. The central has one out at a time.
type PlanRequest struct {
	planner string
	rates   flow.Rates
	at      proto.Time
	slots   []planSlot
	parts   []planPart // in the order in which they choose
	others  []*demand  // to release once those have chosen
	kept    []*host    // and then to fill
}

// planSlot is a general slot. Solve only passes its host on, and never looks inside.
type planSlot struct {
	plan.Machine
	host            *host
	speed, pressure float64
	id              proto.NodeID
	rack            string
}

// planPart is a demand, and then its plan.
type planPart struct {
	advice *advice
	aims
	tasks int // of which sizes has those to plan now
	width int
	toll  float64
	slots []int     // that it may use
	flow  *flowPart // nil unless it is placed by what it reads

	steps    []step
	end      proto.Time
	narrowed bool // it could use more slots than it was planned on
}

func (p *planner) request(now proto.Time, demands, others []*demand) *PlanRequest {
	r := &PlanRequest{planner: p.name, rates: p.rates, at: now, parts: make([]planPart, len(demands)), others: others}
	if p.name == plan.Flow { // it has nothing to add for tasks that read nothing large
		r.planner = plan.Default
	}
	for i, d := range demands {
		part := planPart{advice: d.advice, aims: d.aims, tasks: d.tasks, width: d.kind.Width()}
		if d.flows() {
			part.flow = p.flowPart(now, d)
		}
		if !d.aims.choosy() {
			part.toll = p.traffic.toll(now, d.work.Mean)
		}
		// The owner may count tasks that have been placed since, and their sizes are gone.
		count, sizes := min(d.tasks, MaxPlanTasks), d.aims.sizes
		known, usual := min(count, len(sizes)), max(1, proto.Scaled(d.work.Mean, 1/d.aims.scale))
		part.sizes = slices.Concat(sizes[len(sizes)-known:], slices.Repeat([]time.Duration{usual}, count-known))
		r.parts[i], d.advice.taken = part, nil
	}
	f := p.hosts.fleet
	r.slots = make([]planSlot, 0, min(f.Slots(), maxOutlook))
	var waits []time.Duration
	for h := range p.hosts.all {
		if !h.Usable() {
			continue
		}
		waits = h.waits(now, demands[0].work.Mean, waits[:0])
		first, count := len(r.slots), min(len(waits), max(1, maxOutlook/len(f.Workers())))
		for _, wait := range waits[:count] {
			machine := plan.Machine{Free: wait.Seconds(), Cost: h.Info.Cost, Failure: h.Failure()}
			r.slots = append(r.slots, planSlot{machine, h, h.Speed(), h.pressure, h.ID, h.Rack()})
		}
		for i, d := range demands {
			if d.pool.Admits(h.Worker) {
				r.parts[i].offer(first, count, min(h.vacant[freeSlot], count), d.fits(h, freeSlot), d.pool.PlacesIn(h.Worker, h.General()))
			}
		}
	}
	return r
}

// offer lets a part use as many of a worker's slots as it has places for such tasks. Vacant slots
// count only as far as the worker has the resources to go with them.
func (p *planPart) offer(first, count, vacant, fitting, places int) {
	for i := 0; i < count && places > 0; i++ {
		if i < fitting || i >= vacant {
			p.slots, places = append(p.slots, first+i), places-1
		}
	}
}

// Solve plans each demand in turn, on the slots as the earlier ones leave them. Only a budget
// with Used may pass PlanSteps.
func (r *PlanRequest) Solve(budget plan.Budget, seed uint64) {
	for i := range r.parts {
		p := &r.parts[i]
		if p.flow != nil {
			r.solveFlow(p)
			continue
		}
		slots := r.shortlist(p)
		// Without a slot there is no plan, and the demand will take the first that comes free.
		if made, err := plan.Solve(r.planner, r.problem(p, slots), r.budgetOf(i, budget), seed); err == nil {
			r.book(p, slots, made)
		}
	}
}

// budgetOf is a part's share of the steps, and of the time that is left. Equal tasks leave a search little to find,
// so their job is not kept waiting for a long one.
func (r *PlanRequest) budgetOf(part int, whole plan.Budget) plan.Budget {
	own := plan.Budget{Steps: min(whole.Steps, PlanSteps), Stop: whole.Stop}
	if sizes := r.parts[part].sizes; whole.Used != nil && slices.Min(sizes) != slices.Max(sizes) {
		if first := whole.Used(); first < 1 {
			share := (1 - first) / float64(len(r.parts)-part)
			own.Steps, own.Used = whole.Steps, func() float64 { return (whole.Used() - first) / share }
		}
	}
	own.Steps = max(1, own.Steps/len(r.parts))
	return own
}

func (p *planPart) seconds(size time.Duration, s *planSlot) float64 {
	return size.Seconds() * p.scale / s.speed
}

// timeLeft is what a plan may take, less a margin for the estimates' errors; zero without a deadline.
func (p *planPart) timeLeft(now proto.Time) float64 {
	if p.due == proto.Never {
		return 0
	}
	left := max(p.due-now, 1).Seconds()
	return left - min(left/3, left/20+uncertainty*slices.Max(p.sizes).Seconds()*p.scale)
}

func (r *PlanRequest) problem(p *planPart, slots []int) plan.Problem {
	problem := plan.Problem{Uncertainty: uncertainty, Goal: plan.Goal{Time: p.qos.Time, Cost: p.qos.Cost, Reliability: p.qos.Reliability}}
	for _, i := range slots {
		machine := r.slots[i].Machine
		machine.Free, machine.Cost = machine.Free*(1+p.toll), machine.Cost*float64(p.width)
		problem.Machines = append(problem.Machines, machine)
	}
	var row []float64
	for t, size := range p.sizes {
		if t == 0 || size != p.sizes[t-1] {
			row = make([]float64, len(slots))
			for m, i := range slots {
				row[m] = p.seconds(size, &r.slots[i])
			}
		}
		problem.Times = append(problem.Times, row)
	}
	// Some of the tasks on some of the slots get their part of the budget and of the time.
	share := float64(len(p.sizes)) / float64(p.tasks)
	if p.budgeted {
		problem.Goal.MaxCost = max(p.qos.Budget*share, 1e-12)
	}
	// The soonest plan is also the best for a deadline.
	if p.choosy() && len(slots) > 0 {
		problem.Goal.Deadline = p.timeLeft(r.at) * min(1, share*float64(min(len(p.slots), p.tasks))/float64(min(len(slots), p.tasks)))
	}
	return problem
}

// book turns a plan into steps. Each slot takes its largest task first, so that those which
// other workers may yet take over are the small ones.
func (r *PlanRequest) book(p *planPart, slots []int, made plan.Plan) {
	after := func(seconds float64) proto.Time { return r.at + proto.Scaled(time.Second, seconds) }
	for m, tasks := range made.Order {
		s := &r.slots[slots[m]]
		slices.SortFunc(tasks, func(a, b int) int { return cmp.Compare(p.sizes[b], p.sizes[a]) })
		for _, t := range tasks {
			start := s.Free
			s.Free += p.seconds(p.sizes[t], s)
			p.steps = append(p.steps, step{s.host, p.sizes[t], after(start), after(s.Free)})
			p.end = max(p.end, after(s.Free))
		}
	}
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.start, b.start) })
}
