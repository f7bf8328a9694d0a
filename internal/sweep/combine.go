package sweep

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

// group is lists that advance together. The groups are nested loops, of which the first is the outermost.
type group []*list

// beginLists reads what a template must know: the names and the number of the columns.
func (s *Sweep) beginLists() error {
	room := maxHeld
	for _, l := range s.lists {
		if !l.linked {
			s.groups = append(s.groups, nil)
		}
		s.groups[len(s.groups)-1] = append(s.groups[len(s.groups)-1], l)
		switch {
		case l.stream == nil:
		case len(s.groups) > 1:
			if err := l.hold(&room); err != nil {
				return err
			}
		case len(s.lists) > 1 || l.separator != nil:
			l.allowPasses()
		}
		if err := l.begin(); err != nil {
			return err
		}
	}
	return nil
}

// surveyLists finds the mistakes and the number of tasks, as far as that can be done before they start.
func (s *Sweep) surveyLists() error {
	perTask := s.flags.rowsPerTask()
	for _, l := range s.lists {
		l.numbered = s.template.has(placeholder.isNumbered)
		if err := l.survey(job.MaxTasks * perTask); err != nil {
			return err
		}
		if l.count == 0 && len(s.lists) > 1 {
			s.Remarks = append(s.Remarks, l.name+" is empty, so there are no combinations")
			s.empty = true
		}
	}
	if s.empty {
		return nil
	}
	rows, known := 1.0, true // a float cannot overflow, and is exact within the limit
	for _, g := range s.groups {
		shortest := slices.MinFunc(g, byCount)
		if shortest.count == unknown {
			known = false
			continue
		}
		rows *= float64(shortest.count)
		if longest := slices.MaxFunc(g, byCount); longest.count > shortest.count {
			s.Remarks = append(s.Remarks, fmt.Sprintf("%s is longer than %s, with which it is paired; its inputs after the first %d are not used",
				longest.name, shortest.name, shortest.count))
		}
	}
	if rows > float64(job.MaxTasks*perTask) {
		return invalid("the inputs make over %d tasks, which is the limit; split a list, or give each task several with -N", job.MaxTasks)
	}
	if known {
		s.Count = (int(rows) + perTask - 1) / perTask
	}
	return nil
}

func byCount(a, b *list) int { return a.count - b.count }

// combine visits each combination of the groups' rows, behind the values so far. It reuses the slice.
func combine(groups []group, values []string, visit func([]string) error) error {
	for before := len(values); ; values = values[:before] {
		for _, l := range groups[0] {
			row, err := l.next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			values = append(values, row...)
		}
		if err := descend(groups[1:], values, visit); err != nil {
			return err
		}
	}
}

func descend(inner []group, values []string, visit func([]string) error) error {
	if len(inner) == 0 {
		return visit(values)
	}
	for _, l := range inner[0] {
		if err := l.begin(); err != nil {
			return err
		}
	}
	return combine(inner, values, visit)
}

// eachCombination gathers the combinations into inputs. One that a mistake cuts short does not run.
func (s *Sweep) eachCombination(visit func(Input) error) error {
	in, rows, size := Input{Number: 1}, 0, 0
	tooLarge := func() error {
		return invalid("input %d: its values together are over the limit of 1 MiB; lower -N, or pass large data by path", in.Number)
	}
	flush := func() error {
		if in.Key = in.Values[0]; s.Several {
			if in.Key = ShellWords(in.Values); len(in.Key) > MaxInput {
				return tooLarge()
			}
		}
		full := in
		in, rows, size = Input{Number: in.Number + 1}, 0, 0
		return visit(full)
	}
	err := combine(s.groups, nil, func(values []string) error {
		if size > MaxInput {
			return tooLarge()
		}
		for _, value := range values {
			size += len(value) + 1
		}
		in.Values = append(in.Values, values...)
		if rows++; rows < s.flags.rowsPerTask() {
			return nil
		}
		return flush()
	})
	if err != nil || rows == 0 {
		return err
	}
	return flush()
}
