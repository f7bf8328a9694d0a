package plancmd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/plan"
)

// task is a row of the file of tasks.
type task struct {
	plan.Task
	place place
}

// describe sets what the sheet says of each task. An empty cell leaves what was there.
// If both it and the matrix name the tasks, they must agree.
func (s *sheet) describe(tasks []task, names []string) error {
	var task task
	known := demandFields(&task.Demand)
	known["deadline"], known["waited"] = field{&task.Deadline, plan.MaxValue}, field{&task.Waited, plan.MaxValue}
	maps.Copy(known, task.place.fields())
	if s.header == nil {
		return fmt.Errorf("line 1: it needs a header, with any of task, %s", known.names())
	}
	columns := make([]field, len(s.header.cells))
	for i, heading := range s.header.cells {
		if columns[i] = known[strings.ToLower(heading)]; columns[i].value == nil && !isLabel(heading) {
			return s.header.errorf("%.40q is not one of task, %s", heading, known.names())
		} else if columns[i].value != nil && slices.Contains(columns[:i], columns[i]) {
			return s.header.errorf("%q is there twice", heading)
		}
	}
	if len(s.rows) != len(tasks) {
		return fmt.Errorf("it has %d rows for %d tasks; write 0 for a task that asks for nothing", len(s.rows), len(tasks))
	}
	for t, r := range s.rows {
		if len(r.cells) > len(columns) {
			return r.errorf("it has %d cells, and the header has %d", len(r.cells), len(columns))
		}
		task = tasks[t]
		for i, cell := range r.cells {
			if columns[i].value == nil && names != nil && cell != "" && cell != names[t] {
				return r.errorf("it is for %.40q, and the matrix has %.40q here; keep both in one order", cell, names[t])
			}
			if cell == "" || columns[i].value == nil {
				continue
			}
			value, err := s.number(cell)
			if err == nil {
				err = columns[i].set(value)
			}
			if err != nil {
				return r.errorf("%s: %v", s.header.cells[i], err)
			}
		}
		tasks[t] = task
	}
	return nil
}
