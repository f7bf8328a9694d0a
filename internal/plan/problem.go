package plan

import (
	"errors"
	"fmt"
	"math"
)

// MaxCells is the limit of tasks times machines. A caller with more plans the first tasks now and the rest later.
const MaxCells = 1 << 22

// MaxValue is the limit of every time, cost and weight, which keeps their sums and products finite.
const MaxValue = 1e18

// Impossible is the time of a task on a machine that cannot run it.
var Impossible = math.Inf(1)

// Problem is what to plan. Times are seconds, counted from now.
type Problem struct {
	// Times[t][m] is the expected time of task t on machine m, or Impossible. Each task needs a machine that can run it.
	// Tasks may share a row.
	Times    [][]float64
	Tasks    []Task // nil, or one for each row of Times
	Machines []Machine
	Goal     Goal
	// Uncertainty is the share, from 0 to 1, by which a time may be off either way. race ranks plans under such errors.
	Uncertainty float64
}

// Task is what fuzzy and ms-gtsa know of a task besides its times. A zero field asks for nothing.
type Task struct {
	Deadline float64 // negative if it has passed
	Waited   float64
	Demand   Demand
}

// Demand is what a task would like of its machine. Unlike an Impossible time, it may go unmet.
type Demand struct {
	Speed       float64 // at least this share of the speed of the task's fastest machine
	Cost        float64 // at most this much a second
	Reliability float64 // at least this chance of success
}

// Machine runs one task at a time: a worker is as many machines as it has slots.
type Machine struct {
	Free    float64 // when it can start its first task
	Cost    float64 // of a second of running
	Failure float64 // the chance that a task fails on it: 1 less its reliability
}

// Goal says which plan is better. The zero Goal asks for the least makespan.
type Goal struct {
	// The weights of makespan, cost and expected failures. Each is measured against that of a plan made for speed alone,
	// so at equal weights 1% of time is worth 1% of cost. Ties go to the faster plan. With no weight, Time is 1.
	Time, Cost, Reliability float64
	// Limits of makespan and cost; 0 is none. They come before the weights. If no plan is found within them,
	// the best is the one that exceeds them by the least share.
	Deadline, MaxCost float64
}

// Plan is an answer to a Problem.
type Plan struct {
	Assignment []int   // the machine of each task
	Order      [][]int // the tasks of each machine, first to last: as a list heuristic placed them, or the longest first

	Makespan    float64 // when the last task ends; a machine with no task does not count
	Cost        float64
	Reliability float64 // the share of tasks expected to succeed at the first attempt
	DemandsMet  float64 // the share of the tasks' demands that their machines meet; 1 if there are none
	Late        bool    // Makespan is past Goal.Deadline
	OverCost    bool    // Cost is above Goal.MaxCost

	// Score is what planners minimise. It compares plans for one problem, and means nothing else.
	Score float64
	Steps int    // how many the search took
	Front []Plan // from nsga2 alone: the plans that no other beats on all three measures, by rising makespan
}

// Budget ends a search at whichever of its parts comes first. With neither Steps nor Used, it is DefaultSteps.
type Budget struct {
	// Steps counts evaluations of one task on one machine: a move is one step, a swap two, and a whole plan one a task.
	// A search ends the plan in hand, so it may pass the count by a few plans. List heuristics take no steps.
	Steps int
	// Used says what share is gone of something other than steps, such as time. A search paces itself to end at 1.
	Used func() float64
	// Stop cuts planning short. Like Used, it is asked every few thousand steps; once it says true, it must go on doing
	// so. A list heuristic that is stopped places the remaining tasks as mct does, so there is always a whole plan.
	Stop func() bool
}

// DefaultSteps is the budget of a search that is given none.
const DefaultSteps = 200_000

func within(limit float64, values ...float64) bool {
	for _, v := range values {
		if !(v >= 0 && v <= limit) {
			return false
		}
	}
	return true
}

func (p *Problem) check() error {
	g := p.Goal
	switch {
	case len(p.Machines) == 0:
		return errors.New("there is no machine")
	case len(p.Times)*len(p.Machines) > MaxCells:
		return fmt.Errorf("%d tasks on %d machines are more than %d times; plan fewer at once", len(p.Times), len(p.Machines), MaxCells)
	case p.Tasks != nil && len(p.Tasks) != len(p.Times):
		return fmt.Errorf("%d tasks have %d rows of times", len(p.Tasks), len(p.Times))
	case !within(MaxValue, g.Time, g.Cost, g.Reliability, g.Deadline, g.MaxCost):
		return fmt.Errorf("weights and limits must be from 0 to %g", MaxValue)
	case !within(1, p.Uncertainty):
		return errors.New("the uncertainty must be from 0 to 1")
	}
	for m, machine := range p.Machines {
		if !within(MaxValue, machine.Free, machine.Cost) || !within(1, machine.Failure) {
			return fmt.Errorf("machine %d: its free time and cost must be from 0 to %g, and its chance of failure from 0 to 1", m, MaxValue)
		}
	}
	for t, task := range p.Tasks {
		if d := task.Demand; !within(MaxValue, math.Abs(task.Deadline), task.Waited, d.Cost) || !within(1, d.Speed, d.Reliability) {
			return fmt.Errorf("task %d: its deadline, wait or demand is out of range", t)
		}
	}
	for t, row := range p.Times {
		if err := checkRow(row, len(p.Machines)); err != nil {
			return fmt.Errorf("task %d: %w", t, err)
		}
	}
	return nil
}

func checkRow(row []float64, machines int) error {
	if len(row) != machines {
		return fmt.Errorf("%d times for %d machines", len(row), machines)
	}
	possible := false
	for m, time := range row {
		if time != Impossible && !within(MaxValue, time) {
			return fmt.Errorf("its time on machine %d is %v, and must be from 0 to %g", m, time, MaxValue)
		}
		possible = possible || time != Impossible
	}
	if !possible {
		return errors.New("no machine can run it")
	}
	return nil
}
