package plan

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
	for i, machine := range m.Machines {
		s.load[i] = machine.Free
	}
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
		Makespan: v.makespan, Cost: v.cost, Reliability: 1 - v.failures/float64(len(s.on)),
		Late: excess(v.makespan, s.Goal.Deadline) > 0, OverCost: excess(v.cost, s.Goal.MaxCost) > 0,
	}
	for _, t := range order {
		p.Order[s.on[t]] = append(p.Order[s.on[t]], t)
	}
	return p
}
