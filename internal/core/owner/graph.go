package owner

import (
	"container/heap"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

// unbound is a group's tasks that could be granted: in order of index or, in a graph, by the
// longest remaining path.
type unbound struct {
	plain  probe.Unbound
	byPath *byPath
}

type byPath struct {
	paths   []time.Duration
	indexes []int
}

func (h *byPath) Len() int      { return len(h.indexes) }
func (h *byPath) Swap(i, j int) { h.indexes[i], h.indexes[j] = h.indexes[j], h.indexes[i] }
func (h *byPath) Push(x any)    { h.indexes = append(h.indexes, x.(int)) }

func (h *byPath) Less(i, j int) bool {
	a, b := h.indexes[i], h.indexes[j]
	return h.paths[a] > h.paths[b] || h.paths[a] == h.paths[b] && a < b
}

func (h *byPath) Pop() any {
	last := h.indexes[len(h.indexes)-1]
	h.indexes = h.indexes[:len(h.indexes)-1]
	return last
}

func (u *unbound) Len() int {
	if u.byPath != nil {
		return u.byPath.Len()
	}
	return u.plain.Len()
}

// put adds a task, which goes ahead of new ones if it has come back.
func (u *unbound) put(index int, back bool) {
	switch {
	case u.byPath != nil:
		heap.Push(u.byPath, index)
	case back:
		u.plain.Return(index)
	default:
		u.plain.Add(index)
	}
}

func (u *unbound) take() (index int, ok bool) {
	switch {
	case u.byPath == nil:
		return u.plain.Bind()
	case u.byPath.Len() == 0:
		return 0, false
	}
	return heap.Pop(u.byPath).(int), true
}

// remove takes a task out, if it is there.
func (u *unbound) remove(index int) {
	if u.byPath == nil {
		u.plain.Remove(index)
	} else if at := slices.Index(u.byPath.indexes, index); at >= 0 {
		heap.Remove(u.byPath, at)
	}
}

// longestPath is that of the next task.
func (u *unbound) longestPath() time.Duration {
	if u.byPath == nil || u.byPath.Len() == 0 {
		return 0
	}
	return u.byPath.paths[u.byPath.indexes[0]]
}

// blocked reports whether a task waits for others.
func (j *Job) blocked(index int) bool {
	return j.graph != nil && j.graph.Parents[index] > 0 && !j.progress[index].ended
}

// passOn frees the tasks that came after one that has succeeded, and skips all that depend on any other.
func (j *Job) passOn(now proto.Time, index int, succeeded bool, id string, out *Outbox) {
	if succeeded {
		for _, child := range j.graph.Children[index] {
			if j.graph.Parents[child]--; j.graph.Parents[child] == 0 && !j.progress[child].ended {
				j.noteReady()
				j.groups[j.progress[child].group].put(int(child), false)
			}
		}
		return
	}
	fault := job.SkippedAfter(id)
	for next := []int32{int32(index)}; len(next) > 0; next = next[1:] {
		for _, child := range j.graph.Children[next[0]] {
			if !j.progress[child].ended {
				j.deliver(now, int(child), job.Result{State: job.Skipped, Fault: fault}, out)
				next = append(next, child)
			}
		}
	}
}
