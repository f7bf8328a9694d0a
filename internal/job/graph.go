package job

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

//msgp:ignore Graph

// Graph is the order that `after` puts on a job's tasks.
type Graph struct {
	Children [][]int32
	Parents  []int32 // how many each task has
	// Path is the estimated time from each task's start to the end of the last that depends on it.
	Path []time.Duration
}

// After is the ids of the tasks that must succeed first.
func (t *Task) After() []string {
	if t.Overrides == nil {
		return nil
	}
	return t.Overrides.After
}

// NewGraph is nil for tasks with no order. It refuses an unknown id and a cycle.
func NewGraph(spec *Spec, tasks []Task) (*Graph, *Error) {
	if !slices.ContainsFunc(tasks, func(t Task) bool { return len(t.After()) > 0 }) {
		return nil, nil
	}
	byID := make(map[string]int32, len(tasks))
	for i := range tasks {
		byID[tasks[i].ID] = int32(i)
	}
	delete(byID, "")
	g := &Graph{Children: make([][]int32, len(tasks)), Parents: make([]int32, len(tasks)), Path: make([]time.Duration, len(tasks))}
	for i := range tasks {
		for _, id := range tasks[i].After() {
			parent, known := byID[id]
			if !known {
				return nil, Errorf(Invalid, "job: %s.after: no task has the id %.100q; give one that id, or correct it", nameOf(tasks, i), id)
			}
			g.Children[parent] = append(g.Children[parent], int32(i))
			g.Parents[i]++
		}
	}
	order, left := g.sorted()
	if len(order) < len(tasks) {
		return nil, Errorf(Invalid, "job: after: these tasks wait for each other: %s; remove one of those links", cycle(tasks, byID, left))
	}
	g.measure(spec, tasks, order)
	return g, nil
}

// Append adds the graph of some further tasks, or with nil so many that have no order.
func (g *Graph) Append(more *Graph, tasks int) {
	if more == nil {
		more = &Graph{Children: make([][]int32, tasks), Parents: make([]int32, tasks), Path: make([]time.Duration, tasks)}
	}
	for _, children := range more.Children {
		for i := range children {
			children[i] += int32(len(g.Parents))
		}
	}
	g.Children, g.Parents, g.Path = append(g.Children, more.Children...), append(g.Parents, more.Parents...), append(g.Path, more.Path...)
}

func nameOf(tasks []Task, i int) string {
	if id := tasks[i].ID; id != "" {
		return fmt.Sprintf("tasks[%d] (%.100q)", i, id)
	}
	return fmt.Sprintf("tasks[%d]", i)
}

// sorted puts parents first. Tasks that are in a cycle, or behind one, have parents left.
func (g *Graph) sorted() (order, left []int32) {
	left = slices.Clone(g.Parents)
	for i, parents := range left {
		if parents == 0 {
			order = append(order, int32(i))
		}
	}
	for next := 0; next < len(order); next++ {
		for _, child := range g.Children[order[next]] {
			if left[child]--; left[child] == 0 {
				order = append(order, child)
			}
		}
	}
	return order, left
}

// cycle follows unsorted parents until it meets a task again.
func cycle(tasks []Task, byID map[string]int32, left []int32) string {
	const shown = 20
	var walk []string
	seen := map[int32]int{}
	at := int32(slices.IndexFunc(left, func(parents int32) bool { return parents > 0 }))
	for ; seen[at] == 0; seen[at], at = len(walk), byID[unsortedParent(&tasks[at], byID, left)] {
		walk = append(walk, tasks[at].ID)
	}
	walk = append(walk[seen[at]-1:], tasks[at].ID)
	names := make([]string, min(len(walk), shown))
	for i := range names {
		names[i] = fmt.Sprintf("%.100q", walk[i])
	}
	if len(walk) > shown {
		names = append(names, fmt.Sprintf("%d more", len(walk)-shown))
	}
	return strings.Join(names, " after ")
}

func unsortedParent(t *Task, byID map[string]int32, left []int32) string {
	return t.After()[slices.IndexFunc(t.After(), func(id string) bool { return left[byID[id]] > 0 })]
}

// measure takes a task with no estimate to be as long as the mean of those with one.
func (g *Graph) measure(spec *Spec, tasks []Task, order []int32) {
	var sum, given float64
	for i := range tasks {
		if estimate := spec.EstimateOf(&tasks[i]); estimate > 0 {
			sum, given = sum+float64(estimate), given+1
		}
	}
	for _, i := range slices.Backward(order) {
		for _, child := range g.Children[i] {
			g.Path[i] = max(g.Path[i], g.Path[child])
		}
		own := spec.EstimateOf(&tasks[i])
		if own == 0 {
			own = max(1, time.Duration(sum/max(1, given)))
		}
		g.Path[i] = min(g.Path[i]+own, 100*MaxDuration)
	}
}

// SkippedAfter is the fault of the tasks that depend on one that did not succeed.
func SkippedAfter(id string) *Fault {
	return &Fault{Code: FaultSkipped, Message: fmt.Sprintf("it depends on %.100q, which did not succeed", id)}
}

// dropMetLinks leaves only the links among these tasks, whose other parents have succeeded.
func dropMetLinks(tasks []Task) {
	if !slices.ContainsFunc(tasks, func(t Task) bool { return len(t.After()) > 0 }) {
		return
	}
	unmet := make(map[string]bool, len(tasks))
	for i := range tasks {
		unmet[tasks[i].ID] = true
	}
	for i := range tasks {
		if o := tasks[i].Overrides; o != nil {
			o.After = slices.DeleteFunc(o.After, func(id string) bool { return !unmet[id] })
		}
	}
}
