package flow

// recollection is the last answer, as it bears on a new network.
type recollection struct {
	last    *Answer
	was     []Node  // by node, the one that had its key, or -1
	flowTo  []int32 // by old node, what it got from the one that was recalled last
	touched []Node
}

func newRecollection(n *Network, last *Answer) *recollection {
	if last == nil {
		last = &Answer{network: NewNetwork()}
	}
	byKey := make(map[Key]Node, len(last.network.keys))
	for v, key := range last.network.keys {
		byKey[key] = Node(v)
	}
	r := &recollection{last: last, was: make([]Node, len(n.keys)), flowTo: make([]int32, len(last.network.keys))}
	for v, key := range n.keys {
		old, known := byKey[key]
		if r.was[v] = old; !known {
			r.was[v] = -1
		}
	}
	return r
}

// recall gives a node's old price, and has take deal out its old flow.
func (r *recollection) recall(v Node) (price int64) {
	for _, to := range r.touched {
		r.flowTo[to] = 0
	}
	r.touched = r.touched[:0]
	old, n := r.was[v], r.last.network
	if old < 0 {
		return unreachable
	}
	for i := n.first[old]; i < n.first[old+1]; i++ {
		if flow := r.last.flow[i]; flow > 0 {
			r.flowTo[n.arcs[i].to] += flow
			r.touched = append(r.touched, n.arcs[i].to)
		}
	}
	return r.last.price[old]
}

// take is at most so much of the old flow to a node.
func (r *recollection) take(to Node, most int32) int32 {
	old := r.was[to]
	if old < 0 {
		return 0
	}
	taken := min(most, r.flowTo[old])
	r.flowTo[old] -= taken
	return taken
}
