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
	Parents []int32 // how many each task has
	// Path is the estimated time from each task's start to the end of the last that depends on it.
	Path []time.Duration

	// The children of all tasks are in one list, those of task i from starts[i] up to starts[i+1].
	children []int32
	starts   []int
}

// Children is the tasks that come directly after one.
func (g *Graph) Children(index int) []int32 { return g.children[g.starts[index]:g.starts[index+1]] }

// After is the ids of the tasks that must succeed first.
func (t *Task) After() []string {
	if t.Order == nil {
		return nil
	}
	return t.Order.After
}

func ordered(tasks []Task) bool {
	return slices.ContainsFunc(tasks, func(t Task) bool { return len(t.After()) > 0 })
}

// NewGraph is nil for tasks with no order. It refuses an unknown id and a cycle.
func NewGraph(spec *Spec, tasks []Task) (*Graph, *Error) {
	if !ordered(tasks) {
		return nil, nil
	}
	ids, _ := indexIDs(tasks)
	g, order, err := link(tasks, &ids)
	if err == nil {
		g.measure(spec, tasks, order)
	}
	return g, err
}

// link makes a graph without its paths, and an order in which parents come first.
func link(tasks []Task, ids *idIndex) (_ *Graph, order []int32, _ *Error) {
	g, links := &Graph{Parents: make([]int32, len(tasks)), starts: make([]int, len(tasks)+1)}, 0
	for i := range tasks {
		g.Parents[i] = int32(len(tasks[i].After()))
		links += len(tasks[i].After())
	}
	parents, parent := make([]int32, 0, links), int32(-1)
	for i := range tasks {
		for _, id := range tasks[i].After() {
			parent = ids.findAfter(parent, id)
			if parent < 0 {
				return nil, nil, Errorf(Invalid, "job: %s.after: no task has the id %.100q; give one that id, or correct it", nameOf(tasks, i), id)
			}
			parents = append(parents, parent)
		}
	}
	g.invert(parents)
	order, left := g.sorted()
	if len(order) < len(tasks) {
		return nil, nil, Errorf(Invalid, "job: after: these tasks wait for each other: %s; remove one of those links", cycle(tasks, ids, left))
	}
	return g, order, nil
}

// invert fills in the children, given the parents of one task after another.
func (g *Graph) invert(parents []int32) {
	for _, parent := range parents {
		g.starts[parent]++
	}
	for i := range g.Parents {
		g.starts[i+1] += g.starts[i]
	}
	// Each task's start is now at the end of its children, and moves back as they are filled in.
	g.children = make([]int32, len(parents))
	for child, count := range slices.Backward(g.Parents) {
		rest := len(parents) - int(count)
		for _, parent := range parents[rest:] {
			g.starts[parent]--
			g.children[g.starts[parent]] = int32(child)
		}
		parents = parents[:rest]
	}
}

// Append adds the graph of some further tasks, or with nil so many that have no order.
func (g *Graph) Append(more *Graph, tasks int) {
	if more == nil {
		more = &Graph{Parents: make([]int32, tasks), Path: make([]time.Duration, tasks), starts: make([]int, tasks+1)}
	}
	g.starts = g.starts[:len(g.Parents)]
	for _, start := range more.starts {
		g.starts = append(g.starts, len(g.children)+start)
	}
	for _, child := range more.children {
		g.children = append(g.children, int32(len(g.Parents))+child)
	}
	g.Parents, g.Path = append(g.Parents, more.Parents...), append(g.Path, more.Path...)
}

func nameOf(tasks []Task, i int) string {
	if id := tasks[i].ID; id != "" {
		return fmt.Sprintf("tasks[%d] (%.100q)", i, id)
	}
	return fmt.Sprintf("tasks[%d]", i)
}

// sorted puts parents first. Tasks that are in a cycle, or behind one, have parents left.
func (g *Graph) sorted() (order, left []int32) {
	order, left = make([]int32, 0, len(g.Parents)), slices.Clone(g.Parents)
	for i, parents := range left {
		if parents == 0 {
			order = append(order, int32(i))
		}
	}
	for next := 0; next < len(order); next++ {
		for _, child := range g.Children(int(order[next])) {
			if left[child]--; left[child] == 0 {
				order = append(order, child)
			}
		}
	}
	return order, left
}

// cycle follows unsorted parents until it meets a task again.
func cycle(tasks []Task, ids *idIndex, left []int32) string {
	const shown = 20
	var walk []string
	seen := map[int32]int{}
	at := int32(slices.IndexFunc(left, func(parents int32) bool { return parents > 0 }))
	for ; seen[at] == 0; seen[at], at = len(walk), ids.find(unsortedParent(&tasks[at], ids, left)) {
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

func unsortedParent(t *Task, ids *idIndex, left []int32) string {
	return t.After()[slices.IndexFunc(t.After(), func(id string) bool { return left[ids.find(id)] > 0 })]
}

// measure takes a task with no estimate to be as long as the mean of those with one.
func (g *Graph) measure(spec *Spec, tasks []Task, order []int32) {
	g.Path = make([]time.Duration, len(tasks))
	var sum, given float64
	for i := range tasks {
		if estimate := spec.EstimateOf(&tasks[i]); estimate > 0 {
			sum, given = sum+float64(estimate), given+1
		}
	}
	for _, i := range slices.Backward(order) {
		for _, child := range g.Children(int(i)) {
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
	if !ordered(tasks) {
		return
	}
	unmet, _ := indexIDs(tasks)
	for i := range tasks {
		if o := tasks[i].Order; o != nil {
			o.After = slices.DeleteFunc(o.After, func(id string) bool { return unmet.find(id) < 0 })
		}
	}
}
