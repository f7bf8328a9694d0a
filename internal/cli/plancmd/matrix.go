package plancmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/plan"
)

const (
	maxTasks    = 100_000
	maxMachines = 4096
)

// isLabel says that a column with this heading names the tasks.
func isLabel(heading string) bool {
	heading = strings.NewReplacer(" ", "", "_", "", "-", "").Replace(strings.ToLower(heading))
	return slices.Contains([]string{"", "task", "tasks", "id", "name", "taskid", "taskname"}, heading)
}

// countsUp says that cells are 0, 1, 2 and so on, or 1, 2, 3.
func countsUp(cells []string) bool {
	first := slices.Index([]string{"0", "1"}, cells[0])
	for i, cell := range cells {
		if cell != strconv.Itoa(first+i) {
			return false
		}
	}
	return first >= 0
}

// matrix reads a row of times for each task, or one time a line. machines is 0 if it is not known.
func (s *sheet) matrix(machines int) ([][]float64, error) {
	if len(s.rows) > 0 && s.header == nil {
		if first := s.rows[0]; len(first.cells) > 2 && isLabel(first.cells[0]) && countsUp(first.cells[1:]) {
			s.header, s.rows = &first, s.rows[1:]
		} else if len(first.cells) > 2 && first.cells[0] == "0" && countsUp(first.cells) {
			return nil, first.errorf("these may be machines' numbers or times; put # before the line, or write 0.0 for a time")
		}
	}
	if len(s.rows) == 0 {
		return nil, errors.New("line 1: there are no times in it")
	}
	first := s.rows[0]
	width, names := len(first.cells), 0
	if width > 1 && (s.header != nil && isLabel(s.header.cells[0]) || !slices.ContainsFunc(s.rows, func(r row) bool { return !isName(r.cells[0]) })) {
		names = 1
	}
	if s.header != nil && len(s.header.cells) > 1 && width > 1 && len(s.header.cells) != width {
		return nil, first.errorf("it has %d cells, and the header on line %d has %d", width, s.header.line, len(s.header.cells))
	}
	var times []float64
	for _, r := range s.rows {
		if len(r.cells) != width {
			return nil, r.errorf("it has %d cells, and line %d has %d; write inf where a task cannot run", len(r.cells), first.line, width)
		}
		for i := names; i < width; i++ {
			if r.cells[i] == "" {
				return nil, r.errorf("cell %d is empty; write inf where a task cannot run", i+1)
			}
			time, err := s.number(r.cells[i])
			if err != nil {
				return nil, r.errorf("%v", err)
			}
			times = append(times, time)
		}
	}
	switch columns := width - names; {
	case width == 1 && machines == 0:
		return nil, errors.New("it has one value a line; say with --machines how many make a task")
	case width > 1 && machines != 0 && machines != columns:
		return nil, first.errorf("it has %d times, and --machines is %d", columns, machines)
	case width > 1:
		machines = columns
	}
	return s.split(times, machines)
}

func (s *sheet) split(times []float64, machines int) ([][]float64, error) {
	tasks := slices.Collect(slices.Chunk(times, machines))
	startOf := func(task int) row { return s.rows[task*machines/(len(times)/len(s.rows))] }
	switch last := len(tasks) - 1; {
	case len(tasks[last]) < machines:
		return nil, startOf(last).errorf("the last task starts here, and has %d times for %d machines", len(tasks[last]), machines)
	case len(tasks) > maxTasks || machines > maxMachines || len(times) > plan.MaxCells:
		return nil, fmt.Errorf("it has %d tasks on %d machines; the limits are %d tasks, %d machines and %d times",
			len(tasks), machines, maxTasks, maxMachines, plan.MaxCells)
	}
	for t, times := range tasks {
		if slices.Min(times) == plan.Impossible {
			return nil, startOf(t).errorf("no machine can run task %d", t)
		}
	}
	return tasks, nil
}

// describe sets what the sheet says of each task. An empty cell leaves what was there.
func (s *sheet) describe(tasks []plan.Task) error {
	var task plan.Task
	known := demandFields(&task.Demand)
	known["deadline"], known["waited"] = field{&task.Deadline, plan.MaxValue}, field{&task.Waited, plan.MaxValue}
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
