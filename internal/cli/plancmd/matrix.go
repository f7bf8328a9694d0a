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
	return slices.Contains([]string{"", "task", "tasks", "id", "name", "taskid", "taskname", "job", "jobs", "jobid", "jobname", "index"}, heading)
}

// isSummary says that a row or a column with this name sums up the others, as in a spreadsheet.
func isSummary(name string) bool {
	return slices.Contains([]string{"total", "sum", "average", "mean"}, strings.ToLower(name))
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

// takeNames removes the column that names the tasks, if there is one, and gives its cells.
func (s *sheet) takeNames() (names []string) {
	column := -1
	if s.header != nil {
		column = slices.IndexFunc(s.header.cells, isLabel)
	}
	if column < 0 && !slices.ContainsFunc(s.rows, func(r row) bool { return !isName(r.cells[0]) }) {
		column = 0
	}
	if column < 0 || column >= len(s.rows[0].cells) || len(s.rows[0].cells) == 1 {
		return nil
	}
	for i, r := range s.rows {
		names = append(names, r.cells[column])
		s.rows[i].cells = slices.Delete(r.cells, column, column+1)
	}
	return names
}

// takeNumberedHeader finds a header that numbers the machines, as a data frame's does.
func (s *sheet) takeNumberedHeader() error {
	if len(s.rows) == 0 || s.header != nil || len(s.rows[0].cells) < 3 {
		return nil
	}
	if first := s.rows[0]; isLabel(first.cells[0]) && countsUp(first.cells[1:]) {
		s.header, s.rows = &first, s.rows[1:]
	} else if first.cells[0] == "0" && countsUp(first.cells) {
		return first.errorf(`these may be machines' numbers or times; start the line with "# ", or write 0.0 for a time`)
	}
	return nil
}

func (s *sheet) checkRectangle() error {
	if len(s.rows) == 0 {
		return errors.New("line 1: there are no times in it")
	}
	model := s.rows[0]
	if s.header != nil && len(s.header.cells) > 1 && len(model.cells) > 1 {
		model = *s.header
	}
	for _, r := range s.rows {
		if len(r.cells) != len(model.cells) {
			return r.errorf("it has %d cells, and line %d has %d; write inf where a task cannot run", len(r.cells), model.line, len(model.cells))
		}
	}
	return nil
}

// matrix reads a row of times for each task, or one time a line. machines is 0 if it is not known.
func (s *sheet) matrix(machines int) (rows [][]float64, names []string, err error) {
	if err := s.takeNumberedHeader(); err != nil {
		return nil, nil, err
	}
	if err := s.checkRectangle(); err != nil {
		return nil, nil, err
	}
	if h := s.header; h != nil && len(h.cells) > 1 && isSummary(h.cells[len(h.cells)-1]) {
		return nil, nil, h.errorf("a total is no machine; remove the last column, or rename the machine")
	}
	names = s.takeNames()
	if last := len(names) - 1; last > 0 && isSummary(names[last]) {
		return nil, nil, s.rows[last].errorf("a total is no task; remove the line, or rename the task")
	}
	var times []float64
	for _, r := range s.rows {
		for m, cell := range r.cells {
			if cell == "" {
				return nil, nil, r.errorf("machine %d has no time; write inf where a task cannot run", m)
			}
			time, err := s.number(cell)
			if err != nil {
				return nil, nil, r.errorf("%v", err)
			}
			times = append(times, time)
		}
	}
	switch width := len(s.rows[0].cells); {
	case width == 1 && names == nil:
		if machines == 0 {
			return nil, nil, errors.New("it has one value a line; say with --machines how many make a task")
		}
	case machines != 0 && machines != width:
		return nil, nil, s.rows[0].errorf("it has %d times, and --machines is %d", width, machines)
	default:
		machines = width
	}
	rows, err = s.split(times, machines)
	return rows, names, err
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
