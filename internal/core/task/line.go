package task

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/probe"
)

// Line is the waiting tasks of one group: in order of index or, in a graph, by the longest remaining path.
// The zero value is empty. Tasks come and go through the [Table].
type Line struct {
	plain  probe.Unbound
	byPath *byPath
	lead   int // one more than the index of a task that goes out of turn, or zero
}

// Len is the number of tasks.
func (l *Line) Len() int {
	if l.byPath != nil {
		return l.byPath.len()
	}
	return l.plain.Len()
}

// LongestPath is that of the next task of a graph.
func (l *Line) LongestPath() time.Duration {
	if l.byPath == nil || l.byPath.len() == 0 {
		return 0
	}
	return l.byPath.others.graph.Path[l.byPath.first()]
}

// Indexes lists the tasks in their order. Those that come back afterwards wait behind them all.
func (l *Line) Indexes() []int { return l.First(l.Len()) }

// First is the same for at most so many.
func (l *Line) First(most int) (indexes []int) {
	for range min(most, l.Len()) {
		indexes = append(indexes, l.take())
	}
	for _, index := range indexes {
		l.put(index, true)
	}
	return indexes
}

// Lead makes one of the tasks the next to be granted, which must follow at once.
func (l *Line) Lead(index int) { l.lead = index + 1 }

// put adds a task, which goes ahead of new ones if it has come back.
func (l *Line) put(index int, back bool) {
	switch {
	case l.byPath != nil:
		l.byPath.put(int32(index))
	case back:
		l.plain.Return(index)
	default:
		l.plain.Add(index)
	}
}

func (l *Line) take() int {
	if index := l.lead - 1; index >= 0 {
		l.lead = 0
		l.remove(index)
		return index
	}
	if l.byPath != nil {
		return int(l.byPath.take())
	}
	index, _ := l.plain.Bind()
	return index
}

func (l *Line) remove(index int) {
	if l.byPath != nil {
		l.byPath.remove(int32(index))
	} else {
		l.plain.Remove(index)
	}
}

// lines moves attempts into and out of the lines of a job's groups.
type lines struct {
	job     Job
	waiting int // in all of them
}

func (l *lines) put(a *Attempt, back bool) {
	a.joinLine()
	l.job.ChangeLine(a.Group()).put(a.Index(), back)
	l.waiting++
}

// takeNext takes the first task of a line, whose attempt must then leave it.
func (l *lines) takeNext(group int) (index int) {
	l.waiting--
	return l.job.ChangeLine(group).take()
}

// withdraw makes idle an attempt that is not granted.
func (l *lines) withdraw(a *Attempt) {
	line := l.job.ChangeLine(a.Group())
	switch a.state {
	case Blocked:
		a.unblock()
	case Resting:
		a.rise()
	case Waiting:
		a.leaveLine()
		line.remove(a.Index())
		l.waiting--
	}
}

// Regroup moves the tasks that wait or are blocked to the groups that groupOf gives. They keep their order.
func (t *Table) Regroup(groupOf func(*Attempt) int) {
	groups, changed := make([]int32, len(t.attempts)), map[int]bool{}
	for index := range t.attempts {
		a := &t.attempts[index]
		groups[index] = a.group
		switch a.state {
		case Blocked:
			a.group = int32(groupOf(a))
		case Waiting:
			groups[index] = int32(groupOf(a))
			changed[a.Group()] = changed[a.Group()] || groups[index] != a.group
		}
	}
	for _, group := range slices.Sorted(maps.Keys(changed)) {
		var taken []int
		for changed[group] && t.cfg.Job.ChangeLine(group).Len() > 0 {
			taken = append(taken, t.lines.takeNext(group))
		}
		for _, index := range taken {
			a := &t.attempts[index]
			a.leaveLine()
			a.Regroup(int(groups[index]))
			t.lines.put(a, false)
		}
	}
}

// PathOf is the estimated time from a task's start to the end of the last that comes after it, or zero outside a graph.
func (t *Table) PathOf(index int) time.Duration {
	if !t.IsGraph() {
		return 0
	}
	return t.cfg.Graph.Path[index]
}
