package plan

import "slices"

// schedule is the evaluator: an assignment with its running totals. Placing or moving a task takes constant time.
type schedule struct {
	*model
	on             []int     // each task's machine
	load           []float64 // when each machine ends its tasks
	count          []int     // how many it has
	cost, failures float64
}

// empty is a schedule with no task placed yet.
func (m *model) empty() *schedule {
	s := &schedule{model: m, on: make([]int, len(m.Times)), load: make([]float64, len(m.Machines)), count: make([]int, len(m.Machines))}
	s.assign(nil)
	return s
}

func (s *schedule) place(t, m int) {
	time := s.Times[t][m]
	s.on[t] = m
	s.load[m] += time
	s.count[m]++
	s.cost += time * s.Machines[m].Cost
	s.failures += s.Machines[m].Failure
}

func (s *schedule) move(t, to int) {
	from := s.on[t]
	time := s.Times[t][from]
	s.load[from] -= time
	s.count[from]--
	s.cost -= time * s.Machines[from].Cost
	s.failures -= s.Machines[from].Failure
	s.place(t, to)
}

// assign starts afresh, which also clears the rounding errors of many moves.
func (s *schedule) assign(on []int) {
	s.cost, s.failures = 0, 0
	for m, machine := range s.Machines {
		s.load[m], s.count[m] = machine.Free, 0
	}
	for t, m := range on {
		s.place(t, m)
	}
}

// end is when a machine ends its tasks, or 0 if it has none.
func (s *schedule) end(m int) float64 {
	if s.count[m] == 0 {
		return 0
	}
	return s.load[m]
}

// member is a plan as searches keep it. Its assignment is never changed.
type member struct {
	on []int
	measures
	score float64
}

func (s *schedule) member() member {
	v := s.measure()
	return member{slices.Clone(s.on), v, s.score(v)}
}

func (s *schedule) measure() measures {
	v := measures{cost: s.cost, failures: s.failures}
	for m, load := range s.load {
		if load > v.makespan && s.count[m] > 0 {
			v.makespan = load
		}
	}
	return v
}

// plan runs each machine's tasks in the order given.
func (s *schedule) plan(order []int) Plan {
	v := s.measure()
	p := Plan{
		Assignment: s.on, Order: make([][]int, len(s.Machines)), Score: s.score(v),
		Makespan: v.makespan, Cost: v.cost, Reliability: 1 - v.failures/float64(len(s.on)), DemandsMet: s.demandsMet(),
		Late: excess(v.makespan, s.Goal.Deadline) > 0, OverCost: excess(v.cost, s.Goal.MaxCost) > 0,
	}
	for _, t := range order {
		p.Order[s.on[t]] = append(p.Order[s.on[t]], t)
	}
	return p
}
