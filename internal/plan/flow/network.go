package flow

import "math"

// Node is a place in a network.
type Node int32

// Sink is where all flow ends. Every network has it.
const Sink Node = 0

// Unlimited is the capacity of an arc that takes any flow.
const Unlimited = math.MaxInt32 / 2

// Key names a node from one network to the next. No two nodes of a network may have the same, and zero is the sink's.
type Key uint64

// Network is a graph without cycles. It is built from the sink backwards: a node, then its arcs to earlier nodes.
type Network struct {
	keys   []Key
	supply []int32
	first  []int32 // each node's first arc, and at the end the number of arcs
	arcs   []arc
}

type arc struct {
	from, to Node
	capacity int32
	cost     int64
}

// NewNetwork has only the sink.
func NewNetwork() *Network { return &Network{keys: []Key{0}, supply: []int32{0}, first: []int32{0, 0}} }

// Add appends a node, at which so much flow begins. A node with a supply needs an unlimited way to the sink.
func (n *Network) Add(key Key, supply int) Node {
	n.keys, n.supply, n.first = append(n.keys, key), append(n.supply, int32(supply)), append(n.first, int32(len(n.arcs)))
	return Node(len(n.keys) - 1)
}

// Arc leads from the last node to an earlier one. The costs along any path must add up to less than 2⁶⁰.
func (n *Network) Arc(to Node, capacity int, cost int64) {
	from := Node(len(n.keys) - 1)
	if last := len(n.arcs) - 1; last >= int(n.first[from]) && n.arcs[last].to == to && n.arcs[last].cost == cost {
		n.arcs[last].capacity = min(Unlimited, n.arcs[last].capacity+int32(capacity))
		return
	}
	n.arcs = append(n.arcs, arc{from, to, int32(capacity), cost})
	n.first[from+1]++
}

// Answer is a flow of least cost. It is never changed, so any number of later networks may start from it.
type Answer struct {
	network *Network
	flow    []int32 // by arc
	// price is what a further unit of flow from each node would cost. No arc with room leads to the sink for less than
	// its node's price, and none with flow for more, which is what makes the flow the cheapest.
	price []int64
	// Searches is how many paths had to be sought.
	Searches int
}

// Cost is that of the whole flow.
func (a *Answer) Cost() (sum int64) {
	for i, flow := range a.flow {
		sum += int64(flow) * a.network.arcs[i].cost
	}
	return sum
}

// Exits follows one unit from each of some nodes, and gives the last node that it passes before the sink.
func (a *Answer) Exits(from []Node) []Node {
	n := a.network
	followed, next := make([]int32, len(n.arcs)), append([]int32(nil), n.first...)
	exits := make([]Node, len(from))
	for i, at := range from {
		for at != Sink {
			for followed[next[at]] == a.flow[next[at]] {
				next[at]++
			}
			followed[next[at]]++
			exits[i], at = at, n.arcs[next[at]].to
		}
	}
	return exits
}
