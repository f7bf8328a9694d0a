package plan

import (
	"cmp"
	"math"
)

// qualities are speed, cost a second and reliability: a task's demands, or a machine's capabilities.
type qualities [3]float64

const costColumn = 1

// nearly is how much further than the nearest machine another may be, and still count as equally near.
// With none, completion times would hardly ever decide, and like tasks would all queue for one machine.
const nearly = 0.25

// msGTSA is Li, Wang, Zhang and Niu's scheduling by several qualities of service, with formulas of our own choice.
func msGTSA(l *listing) { l.byDemand(nearly, l.price) }

// byDemand takes the tasks by falling weighted demand. Of the machines that satisfy a task best, it keeps the nearest
// to its demands, which spares the better ones for tasks that need them, and of those takes the least price.
func (l *listing) byDemand(tolerance float64, price func(t, m int) float64) {
	c := l.columns()
	weighted := make([]float64, len(l.Times))
	for t := range weighted {
		for i, demand := range l.demands(t) {
			if demand > 0 {
				weighted[t] += c.weight[i] * c.normal(i, demand)
			}
		}
	}
	satisfaction, distances := make([]float64, len(l.Machines)), make([]float64, len(l.Machines))
	for _, t := range byFalling(weighted) {
		most, nearest := -1.0, Impossible
		for m, time := range l.Times[t] {
			if satisfaction[m] = math.Inf(-1); time != Impossible {
				satisfaction[m], distances[m] = c.match(l.demands(t), l.capabilities(t, m))
			}
			if satisfaction[m] > most || satisfaction[m] == most && distances[m] < nearest {
				most, nearest = satisfaction[m], distances[m]
			}
		}
		chosen := -1
		for m := range l.Machines {
			if satisfaction[m] == most && distances[m] <= nearest+tolerance && (chosen < 0 || price(t, m) < price(t, chosen)) {
				chosen = m
			}
		}
		l.add(t, chosen)
	}
}

func (m *model) demands(t int) qualities {
	if m.Tasks == nil {
		return qualities{}
	}
	d := m.Tasks[t].Demand
	return qualities{d.Speed, d.Cost, d.Reliability}
}

func (m *model) capabilities(t, machine int) qualities {
	speed := 1.0
	if time := m.Times[t][machine]; time > m.shortest[t] {
		speed = m.shortest[t] / time
	}
	return qualities{speed, m.Machines[machine].Cost, 1 - m.Machines[machine].Failure}
}

func meets(column int, capability, demand float64) bool {
	if column == costColumn {
		return capability <= demand*(1+rounding)
	}
	return capability >= demand*(1-rounding)
}

func (s *schedule) demandsMet() float64 {
	made, unmet := 0.0, 0.0
	for t := range s.Tasks {
		capabilities := s.capabilities(t, s.on[t])
		for i, demand := range s.demands(t) {
			if demand > 0 {
				if made++; !meets(i, capabilities[i], demand) {
					unmet++
				}
			}
		}
	}
	return 1 - unmet/max(made, 1)
}

// columns holds the range and the weight of each column of the stacked demands and capabilities.
type columns struct{ least, most, weight qualities }

func (m *model) columns() columns {
	c := columns{least: qualities{Impossible, Impossible, Impossible}, weight: qualities{1.0 / 3, 1.0 / 3, 1.0 / 3}}
	if g := m.Goal; g.Cost+g.Reliability > 0 {
		sum := g.Time + g.Cost + g.Reliability
		c.weight = qualities{g.Time / sum, g.Cost / sum, g.Reliability / sum}
	}
	stack := func(i int, value float64) { c.least[i], c.most[i] = min(c.least[i], value), max(c.most[i], value) }
	for t, row := range m.Times {
		for i, demand := range m.demands(t) {
			if demand > 0 {
				stack(i, demand)
			}
		}
		for machine, time := range row {
			if time != Impossible {
				for i, capability := range m.capabilities(t, machine) {
					stack(i, capability)
				}
			}
		}
	}
	return c
}

// normal maps a column onto 0 to 1, where more is better.
func (c *columns) normal(i int, value float64) float64 {
	x := (value - c.least[i]) / cmp.Or(c.most[i]-c.least[i], 1)
	if i == costColumn {
		return 1 - x
	}
	return x
}

// match gives the weight of the demands that are met, and the weighted Euclidean distance over all that are made.
func (c *columns) match(demands, capabilities qualities) (satisfaction, distance float64) {
	for i, demand := range demands {
		if demand > 0 {
			surplus := c.normal(i, capabilities[i]) - c.normal(i, demand)
			if distance += c.weight[i] * surplus * surplus; meets(i, capabilities[i], demand) {
				satisfaction += c.weight[i]
			}
		}
	}
	return satisfaction, math.Sqrt(distance)
}
