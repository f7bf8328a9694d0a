package flow

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A task's flow takes one of these ways to the sink, and pays for fetching its inputs to where the way leads:
//
//	task → worker, now                    a worker that has some of its inputs
//	task → rack, now → worker, now        any worker of a rack that has some
//	task → cluster → rack, now → …        any worker
//	task → worker, later                  and the same two for a slot that is yet to come free
//	task → rack, later → worker, later
//	task → sink                           later, and anywhere
//
// A worker has an arc to the sink for each of its slots, at the cost of the lost work or of the wait.
// So the network grows with tasks plus workers, and not with their product.

// The kinds of nodes.
const (
	clusterNode = iota + 1
	taskNode
	workerNode // and the next, for later
	_
	rackNode
)

// The tiers of the network.
const (
	now = iota
	later
)

func keyOf(kind int, id uint64) Key { return Key(id<<3 | uint64(kind)) }

// layout is the network of a problem, while it is built.
type layout struct {
	*Network
	*distances
	workerNodes, rackNodes [2][]Node // by tier; the sink stands for none
	cluster                Node
	anyLater               int64 // what a task that waits for any slot must expect to pay for that
}

// Place says which tasks should start now, and where, so that the sum of all tasks' costs is least. The last answer may be nil.
func Place(p *Problem, last *Answer) ([]Placement, *Answer) {
	l := &layout{Network: NewNetwork(), distances: newDistances(p)}
	l.addTier(now, func(w *Worker) []time.Duration { return w.Now })
	l.addTier(later, func(w *Worker) []time.Duration { return w.Later })
	l.cluster, l.anyLater = l.addJunction(keyOf(clusterNode, 0), l.rackNodes[now]), lastWait(p)
	tasks := make([]Node, len(p.Tasks))
	for t := range p.Tasks {
		tasks[t] = l.addTask(&p.Tasks[t])
	}
	answer := l.Solve(last)
	workerAt := slices.Repeat([]int{-1}, len(l.keys))
	for w, v := range l.workerNodes[now] {
		workerAt[v] = w
	}
	placements := make([]Placement, len(tasks))
	for t, exit := range answer.Exits(tasks) {
		if placements[t].Worker = workerAt[exit]; workerAt[exit] >= 0 {
			placements[t].Fetch = time.Duration(min(l.fetch(&p.Tasks[t], workerAt[exit]), longest)) * time.Microsecond
		}
	}
	return placements, answer
}

func (l *layout) addTier(tier int, slotsOf func(*Worker) []time.Duration) {
	l.workerNodes[tier] = make([]Node, len(l.Workers))
	members := make([][]Node, len(l.racks))
	for i := range l.Workers {
		w := &l.Workers[i]
		if len(slotsOf(w)) == 0 {
			continue
		}
		l.workerNodes[tier][i] = l.Add(keyOf(workerNode+tier, w.ID), 0)
		members[l.rackOf[i]] = append(members[l.rackOf[i]], l.workerNodes[tier][i])
		for _, slot := range slotsOf(w) {
			l.Arc(Sink, 1, costOf(slot)+costOf(w.Run))
		}
	}
	for r, name := range l.racks {
		l.rackNodes[tier] = append(l.rackNodes[tier], l.addJunction(keyOf(rackNode+tier, xxhash.Sum64String(name)), members[r]))
	}
}

// addJunction leads to several nodes at no cost.
func (l *layout) addJunction(key Key, nodes []Node) Node {
	if !slices.ContainsFunc(nodes, func(v Node) bool { return v != Sink }) {
		return Sink
	}
	junction := l.Add(key, 0)
	for _, v := range nodes {
		l.lead(v, 0)
	}
	return junction
}

func (l *layout) lead(to Node, cost int64) {
	if to != Sink {
		l.Arc(to, Unlimited, cost)
	}
}

func (l *layout) addTask(t *Task) Node {
	v := l.Add(keyOf(taskNode, uint64(t.ID)), 1)
	workers, racks, anywhere := l.nearTo(t)
	l.lead(l.cluster, anywhere)
	for tier, extra := range [...]int64{now: 0, later: costOf(t.Delay)} {
		for _, r := range racks {
			l.lead(l.rackNodes[tier][r.place], r.cost+extra)
		}
		for _, w := range workers {
			l.lead(l.workerNodes[tier][w.place], w.cost+extra)
		}
	}
	l.Arc(Sink, Unlimited, anywhere+costOf(t.Delay)+l.anyLater)
	return v
}

// lastWait is the cost of the slot that the last task would get, if each took the next that comes free.
// Where there is none to wait for, it is more than that of any slot.
func lastWait(p *Problem) int64 {
	var costs []int64
	left, dearest := len(p.Tasks), int64(0)
	for i := range p.Workers {
		w := &p.Workers[i]
		left -= len(w.Now)
		for _, lost := range w.Now {
			dearest = max(dearest, costOf(lost)+costOf(w.Run))
		}
		for _, wait := range w.Later {
			costs = append(costs, costOf(wait)+costOf(w.Run))
		}
	}
	if len(costs) == 0 {
		return dearest + 1
	}
	slices.Sort(costs)
	return costs[min(max(left, 1), len(costs))-1] + 1
}
