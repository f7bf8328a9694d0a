package task

import (
	"container/heap"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

// byPath is waiting tasks of a graph: the longest path first, and then the lowest index. Tasks that are alike come
// in that order already, so they wait in a plain queue, whose cost does not grow with its length.
type byPath struct {
	inOrder []int32
	others  pathHeap // those that had to go ahead of the queue's last
}

func newByPath(graph *job.Graph) *byPath { return &byPath{others: pathHeap{graph: graph}} }

func (p *byPath) len() int { return len(p.inOrder) + p.others.Len() }

func (p *byPath) put(index int32) {
	if n := len(p.inOrder); n == 0 || p.others.before(p.inOrder[n-1], index) {
		p.inOrder = append(p.inOrder, index)
	} else {
		heap.Push(&p.others, index)
	}
}

func (p *byPath) queueLeads() bool {
	return p.others.Len() == 0 || len(p.inOrder) > 0 && p.others.before(p.inOrder[0], p.others.indexes[0])
}

func (p *byPath) first() int32 {
	if p.queueLeads() {
		return p.inOrder[0]
	}
	return p.others.indexes[0]
}

func (p *byPath) take() int32 {
	index := p.first()
	switch {
	case !p.queueLeads():
		heap.Pop(&p.others)
	case len(p.inOrder) == 1:
		p.inOrder = p.inOrder[:0] // which keeps its room, for the next of a chain
	default:
		p.inOrder = p.inOrder[1:]
	}
	return index
}

func (p *byPath) remove(index int32) {
	if at := slices.Index(p.others.indexes, index); at >= 0 {
		heap.Remove(&p.others, at)
	} else {
		at = slices.Index(p.inOrder, index)
		p.inOrder = slices.Delete(p.inOrder, at, at+1)
	}
}

type pathHeap struct {
	graph   *job.Graph
	indexes []int32
}

func (h *pathHeap) before(a, b int32) bool {
	return h.graph.Path[a] > h.graph.Path[b] || h.graph.Path[a] == h.graph.Path[b] && a < b
}

func (h *pathHeap) Len() int           { return len(h.indexes) }
func (h *pathHeap) Less(i, j int) bool { return h.before(h.indexes[i], h.indexes[j]) }
func (h *pathHeap) Swap(i, j int)      { h.indexes[i], h.indexes[j] = h.indexes[j], h.indexes[i] }
func (h *pathHeap) Push(x any)         { h.indexes = append(h.indexes, x.(int32)) }

// Pop returns nothing, since callers have read the first already and boxing it would allocate.
func (h *pathHeap) Pop() any {
	h.indexes = h.indexes[:len(h.indexes)-1]
	return nil
}
