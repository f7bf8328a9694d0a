package plan

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// Flow is the planner that the central places tasks near their data with.
const Flow = "flow"

// flowSteps is into how many steps a round's dearest price is divided, since a flow's costs are whole numbers.
const flowSteps = 1 << 40

// byFlow plans in rounds, of as many tasks as there are machines: first those that have waited longest and take longest.
// Each round has the least sum of prices that it can have, and is solved from the answer to the one before.
func byFlow(l *listing) {
	urgency := make([]float64, len(l.Times))
	for t := range urgency {
		if urgency[t] = l.shortest[t]; l.Tasks != nil {
			urgency[t] += l.Tasks[t].Waited
		}
	}
	var last *flow.Answer
	for round := range slices.Chunk(byFalling(urgency), min(len(l.Machines), mostInRound)) {
		if l.stop() {
			l.inOrder(round)
		} else {
			last = l.flowRound(round, last)
		}
	}
}

// mostInRound bounds the time of a round, which grows with its tasks squared.
const mostInRound = 64

// flowRound lets a machine take several of the tasks, each for a usual task's time more than the one before.
func (l *listing) flowRound(tasks []int, last *flow.Answer) *flow.Answer {
	usual, dearest := 0.0, 0.0
	for _, t := range tasks {
		usual += l.shortest[t] / float64(len(tasks))
		for m := range l.Machines {
			if price := l.price(t, m); price < Impossible {
				dearest = max(dearest, price)
			}
		}
	}
	cost := func(price float64) int64 {
		if price < dearest {
			return int64(price / dearest * flowSteps)
		}
		return flowSteps // also for a price that has overflowed
	}
	n := flow.NewNetwork()
	for m := range l.Machines {
		n.Add(flow.Key(1+m), 0)
		for turn := range tasks {
			n.Arc(flow.Sink, 1, int64(turn)*cost(usual))
		}
	}
	nodes := make([]flow.Node, len(tasks))
	for i, t := range tasks {
		nodes[i] = n.Add(flow.Key(1+len(l.Machines)+t), 1)
		for m := range l.Machines {
			if l.Times[t][m] != Impossible {
				n.Arc(flow.Node(1+m), flow.Unlimited, cost(l.price(t, m)))
			}
		}
	}
	answer := n.Solve(last)
	for i, machine := range answer.Exits(nodes) {
		l.add(tasks[i], int(machine)-1)
	}
	return answer
}
