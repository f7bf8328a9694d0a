package flow

import "math"

// solver mends a flow by successive shortest paths. Its prices hold throughout, and only the nodes' balances are off.
type solver struct {
	*Answer
	excess []int32 // what enters a node or begins there, less what leaves it
	// A way is an arc's number, or its complement for the arc taken backwards. Those of node v start at firstWay[v].
	ways, firstWay []int32
	search         search
}

// Solve finds a flow of least cost. It keeps what still holds of the last answer, which may be nil, or for any other network.
func (n *Network) Solve(last *Answer) *Answer {
	nodes := len(n.keys)
	s := &solver{
		Answer: &Answer{network: n, flow: make([]int32, len(n.arcs)), price: make([]int64, nodes)},
		excess: append([]int32(nil), n.supply...), search: search{marks: make([]mark, nodes)},
	}
	s.listWays()
	s.start(newRecollection(n, last))
	// The sink takes or gives any amount, so no search goes through it, and most stay near their start.
	for v := Sink + 1; int(v) < nodes; v++ {
		for s.excess[v] > 0 {
			s.balance(v, 1)
		}
	}
	for v := Sink + 1; int(v) < nodes; v++ {
		for s.excess[v] < 0 {
			s.balance(v, -1)
		}
	}
	return s.Answer
}

func (s *solver) listWays() {
	n := s.network
	s.ways, s.firstWay = make([]int32, 2*len(n.arcs)), make([]int32, len(n.keys)+1)
	for _, a := range n.arcs {
		s.firstWay[a.from]++
		s.firstWay[a.to]++
	}
	for v := range n.keys {
		s.firstWay[v+1] += s.firstWay[v]
	}
	for i, a := range n.arcs { // from the end of each list, so that a node's own arcs come last
		s.firstWay[a.from]--
		s.ways[s.firstWay[a.from]] = int32(i)
		s.firstWay[a.to]--
		s.ways[s.firstWay[a.to]] = ^int32(i)
	}
}

// start keeps each node's old price, unless it now has a cheaper way with room. It keeps the old flow on the arcs that are still worth that.
func (s *solver) start(old *recollection) {
	n := s.network
	for v := Sink + 1; int(v) < len(n.keys); v++ {
		s.price[v] = old.recall(v)
		if n.supply[v] > 0 { // the old price would only be too low, if its ways have become dearer
			s.price[v] = unreachable
		}
		for i := n.first[v]; i < n.first[v+1]; i++ {
			a := &n.arcs[i]
			if s.send(i, old.take(a.to, a.capacity)); s.flow[i] < a.capacity {
				s.price[v] = min(s.price[v], a.cost+s.price[a.to])
			}
		}
		for i := n.first[v]; i < n.first[v+1]; i++ {
			if s.surcharge(&n.arcs[i]) > 0 {
				s.send(i, -s.flow[i])
			}
		}
	}
}

// unreachable is the price of a node with no way to the sink.
const unreachable = 1 << 61

// surcharge is what an arc costs beyond the price of its node.
func (s *solver) surcharge(a *arc) int64 { return a.cost + s.price[a.to] - s.price[a.from] }

func (s *solver) send(i, amount int32) {
	a := &s.network.arcs[i]
	s.flow[i] += amount
	s.excess[a.from] -= amount
	s.excess[a.to] += amount
}

// follow gives a way's arc, the node that it leads to, and whether moving a node's excess (a sign of 1) or its
// shortage (-1) along it adds to the arc's flow (1) or takes from it (-1).
func (s *solver) follow(way, sign int32) (i int32, to Node, change int32) {
	if way >= 0 {
		return way, s.network.arcs[way].to, sign
	}
	return ^way, s.network.arcs[^way].from, -sign
}

// room is by how much an arc's flow may change.
func (s *solver) room(i, change int32) int32 {
	if change > 0 {
		return s.network.arcs[i].capacity - s.flow[i]
	}
	return s.flow[i]
}

// balance moves some of a node's excess or shortage to the nearest node that can take it, and corrects the prices on the way.
func (s *solver) balance(from Node, sign int32) {
	s.Searches++
	end, f := s.nearest(from, sign), &s.search
	for _, v := range f.settled {
		s.price[v] += int64(sign) * (f.marks[end].distance - f.marks[v].distance)
	}
	amount := sign * s.excess[from]
	if end != Sink {
		amount = min(amount, -sign*s.excess[end])
	}
	for at := end; at != from; {
		i, before, change := s.follow(^f.marks[at].way, -sign)
		amount, at = min(amount, s.room(i, change)), before
	}
	for at := end; at != from; {
		i, before, change := s.follow(^f.marks[at].way, -sign)
		s.send(i, change*amount)
		at = before
	}
}

// nearest is Dijkstra's search, by surcharges.
func (s *solver) nearest(from Node, sign int32) Node {
	f := &s.search
	f.begin(from)
	ends := func(v Node) bool { return v == Sink || sign*s.excess[v] < 0 }
	for {
		at := f.next()
		if ends(at) {
			return at
		}
		distance := f.marks[at].distance
		for _, way := range s.ways[s.firstWay[at]:s.firstWay[at+1]] {
			i, to, change := s.follow(way, sign)
			if s.room(i, change) == 0 {
				continue
			}
			further := int64(change) * s.surcharge(&s.network.arcs[i])
			if distance+further >= f.bound || !f.reach(to, way, distance, further) || !ends(to) {
				continue
			}
			if f.bound = distance + further; further == 0 {
				return to
			}
		}
	}
}

// search is the state of one search. Its memory serves the next.
type search struct {
	number  int32
	marks   []mark // by node
	settled []Node
	level   []Node // as near as the last that was settled. Most are, and taking the latest first soon gets to the sink.
	further frontier
	bound   int64 // the distance of the nearest end so far
}

type mark struct {
	search, way int32
	distance    int64
}

func (f *search) begin(from Node) {
	f.number++
	f.marks[from] = mark{search: f.number}
	f.settled, f.level, f.further, f.bound = f.settled[:0], append(f.level[:0], from), f.further[:0], math.MaxInt64
}

// reach reports whether a way is the best so far to its node.
func (f *search) reach(v Node, way int32, distance, further int64) bool {
	m := &f.marks[v]
	if m.search == f.number && m.distance <= distance+further {
		return false
	}
	*m = mark{f.number, way, distance + further}
	if further == 0 {
		f.level = append(f.level, v)
	} else {
		f.further.push(reached{m.distance, v})
	}
	return true
}

// next settles the nearest node.
func (f *search) next() Node {
	for len(f.level) == 0 {
		if r := f.further.pop(); r.distance == f.marks[r.node].distance {
			f.level = append(f.level, r.node)
		}
	}
	v := f.level[len(f.level)-1]
	f.level, f.settled = f.level[:len(f.level)-1], append(f.settled, v)
	return v
}

type reached struct {
	distance int64
	node     Node
}

// frontier is a heap, with the nearest first. Package container/heap would allocate for each entry.
type frontier []reached

func (f *frontier) push(r reached) {
	*f = append(*f, r)
	for h, i := *f, len(*f)-1; i > 0 && h[i].distance < h[(i-1)/2].distance; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (f *frontier) pop() reached {
	h, first := *f, (*f)[0]
	h[0], h = h[len(h)-1], h[:len(h)-1]
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].distance < h[child].distance {
			child++
		}
		if h[i].distance <= h[child].distance {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	*f = h
	return first
}
