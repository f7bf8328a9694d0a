package task

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
)

// replicas gives each try of a task several attempts, each on its own side of the workers' tree. One that fails or is lost is
// not replaced, so a try ends once they all have, and counts as one failure or one loss.
type replicas struct {
	spent map[int]int // by task: the attempts of its try that have ended while others went on
	due   []int       // the tasks that may lack some
}

// Seat is where a replica may wait: the group whose workers are those of a side.
type Seat struct {
	Side  fleet.Side
	Group int
}

// Replicate starts a race in which each task has an attempt in every seat that AddReplicas is given.
func (t *Table) Replicate() {
	t.race = newRace(t)
	t.race.replicas = &replicas{spent: map[int]int{}}
}

// review has AddReplicas look at a task.
func (r *Race) review(index int) {
	if r != nil && r.replicas != nil {
		r.replicas.due = append(r.replicas.due, index)
	}
}

func (r *Race) spent(index int) int {
	if r == nil || r.replicas == nil {
		return 0
	}
	return r.replicas.spent[index]
}

func (r *Race) countSpent(index, by int) {
	if by != 0 && r.replicas != nil {
		r.replicas.spent[index] += by
		r.review(index)
	}
}

// AddReplicas queues those that running tasks lack, in the seats that seatsFor gives for the group of their task.
// It reports whether it has added any.
func (r *Race) AddReplicas(seatsFor func(group int) []Seat) (added bool) {
	if r.replicas == nil {
		return false
	}
	due := r.replicas.due
	r.replicas.due = due[:0]
	for _, index := range due {
		lead := &r.table.attempts[index]
		if lead.state != Granted || r.table.stopped != nil {
			continue
		}
		others := slices.DeleteFunc(append([]*Attempt{lead}, r.extras[index]...), func(a *Attempt) bool { return a.state == Idle })
		if slices.ContainsFunc(others, func(a *Attempt) bool { return a.state == Granted && a.worker.Gone() }) {
			continue // its labels may be unknown until it is adopted
		}
		seats := seatsFor(lead.Group())
		lacking := len(seats) - r.replicas.spent[index] - len(others)
		for _, seat := range seats {
			if lacking > 0 && !slices.ContainsFunc(others, seat.takenBy) {
				r.add(index, seat.Group)
				lacking, added = lacking-1, true
			}
		}
	}
	return added
}

func (s Seat) takenBy(a *Attempt) bool {
	if a.state == Granted {
		return s.Side.Has(a.worker)
	}
	return a.Group() == s.Group
}

// Unseat withdraws the replicas that wait, since the sides have changed. AddReplicas then looks at every running task.
func (r *Race) Unseat() {
	for _, index := range slices.Sorted(maps.Keys(r.extras)) {
		for _, a := range r.extras[index] {
			if a.state == Waiting {
				r.table.lines.withdraw(a)
			}
		}
	}
	for index, running := 0, r.table.cfg.Summary.Counts.Running; running > 0; index++ {
		if r.table.attempts[index].state == Granted {
			r.review(index)
			running--
		}
	}
}
