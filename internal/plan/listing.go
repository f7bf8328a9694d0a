package plan

import "math"

// rates turn cost, failures and lateness into seconds, so that a list heuristic, which knows only completion times,
// can serve any goal. At the zero rates the price of a task on a machine is its completion time.
type rates struct {
	cost, failure float64
	deadline      float64 // past which a second counts for more than any cost; 0 for none
}

// listing is a schedule that a list heuristic is building.
type listing struct {
	*schedule
	at    rates
	order []int // in which the tasks were placed
}

func (m *model) listAt(at rates, heuristic func(*listing)) *listing {
	l := &listing{schedule: m.empty(), at: at, order: make([]int, 0, len(m.Times))}
	heuristic(l)
	return l
}

// list runs a heuristic for the goal. One that passes a limit gives way to a plan that is known to pass it by less.
func (m *model) list(heuristic func(*listing)) *listing {
	l := m.listAt(m.rates, heuristic)
	if m.excess(m.fallback.measure()) < m.excess(l.measure()) {
		return m.fallback
	}
	return l
}

// chooseRates tries a ladder of rates, from where only time counts to where it only breaks ties, and keeps the best.
func (m *model) chooseRates() {
	fast := m.fallback
	try := func(at rates) (affordable bool) {
		l := m.listAt(at, longestFirst)
		if m.score(l.measure()) < m.score(m.fallback.measure()) {
			m.rates, m.fallback = at, l
		}
		return excess(l.cost, m.Goal.MaxCost) == 0
	}
	weighted := func(scale float64) rates {
		return rates{scale * m.weight.cost / m.weight.makespan, scale * m.weight.failures / m.weight.makespan, m.Goal.Deadline}
	}
	// One task's cost is about an nth of the plan's, while its completion time is about all of the makespan.
	tasks := float64(len(m.Times))
	for scale := 1.0; m.weight.cost+m.weight.failures > 0 && scale < 4*tasks; scale *= 4 {
		if try(weighted(scale)); m.stop() {
			break
		}
	}
	if excess(m.fallback.cost, m.Goal.MaxCost) == 0 && excess(fast.cost, m.Goal.MaxCost) == 0 {
		return
	}
	// Bisect for the least rate of cost that keeps within the limit.
	at, even := weighted(1), m.unit.makespan/m.unit.cost
	low, high := even/16, even*tasks/tieWeight
	at.cost = high
	try(at)
	for range 12 {
		if m.stop() {
			return
		}
		if at.cost = math.Sqrt(low) * math.Sqrt(high); try(at) {
			high = at.cost
		} else {
			low = at.cost
		}
	}
}

func (l *listing) price(t, m int) float64 {
	time := l.Times[t][m]
	end := l.load[m] + time
	if l.timeOnly || time == Impossible {
		return end
	}
	price := end + l.at.cost*time*l.Machines[m].Cost + l.at.failure*l.Machines[m].Failure
	if late := excess(end, l.at.deadline); late > 0 {
		price += (1 + late) * limitWeight * (l.unit.makespan + l.at.cost*l.unit.cost + l.at.failure*l.unit.failures)
	}
	return price
}

// offer is a task's two best machines, and their prices.
type offer struct {
	task, machine, second int
	price, secondPrice    float64
}

func (l *listing) offer(t int) offer {
	o := offer{task: t, price: Impossible, secondPrice: Impossible}
	for m := range l.Machines {
		if price := l.price(t, m); price < o.price {
			o = offer{t, m, o.machine, price, o.price}
		} else if price < o.secondPrice {
			o.second, o.secondPrice = m, price
		}
	}
	return o
}

func (l *listing) add(t, m int) {
	l.place(t, m)
	l.order = append(l.order, t)
}

// inOrder gives each task in turn its best machine.
func (l *listing) inOrder(tasks []int) {
	for _, t := range tasks {
		l.add(t, l.offer(t).machine)
	}
}

// listWork bounds tasks times machines times the size of a batch.
const listWork = 1 << 25

// inBatches places, round by round, the task whose offer is most urgent. That takes up to tasks² × machines / 2 looks,
// so a large problem is cut into batches, the longest tasks first. 1,024 tasks on 32 machines are still one batch.
func (l *listing) inBatches(urgency func(offer) float64) {
	size := max(1, listWork/(len(l.Times)*len(l.Machines)))
	var offers []offer
	for rest := l.longestFirst; len(rest) > 0 || len(offers) > 0; {
		if len(offers) == 0 {
			batch := rest[:min(size, len(rest))]
			rest = rest[len(batch):]
			for _, t := range batch {
				offers = append(offers, l.offer(t))
			}
		}
		if len(l.order)%8 == 0 && l.stop() {
			for _, o := range offers {
				l.add(o.task, l.offer(o.task).machine)
			}
			l.inOrder(rest)
			return
		}
		next, most := 0, urgency(offers[0])
		for i, o := range offers {
			if u := urgency(o); u > most {
				next, most = i, u
			}
		}
		taken := offers[next]
		l.add(taken.task, taken.machine)
		offers = append(offers[:next], offers[next+1:]...)
		for i, o := range offers {
			if o.machine == taken.machine || o.second == taken.machine {
				offers[i] = l.offer(o.task)
			}
		}
	}
}
