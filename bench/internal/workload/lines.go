package workload

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const maxLine = 64 << 20

// eachLine visits the fields of each line. A comment runs from # or ; at the start of a line to its end.
func eachLine(in io.Reader, visit func(fields []string) error) error {
	lines := bufio.NewScanner(asText(in))
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan() && lines.Err() == nil; number++ {
		fields := strings.Fields(lines.Text())
		if len(fields) == 0 || fields[0][0] == '#' || fields[0][0] == ';' {
			continue
		}
		if err := visit(fields); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d: over the limit of 64 MiB; write one job a line", number)
	} else if err != nil {
		return fmt.Errorf("it cannot be read from line %d on: %w", number, err)
	}
	return nil
}

var (
	errTooManyTasks = fmt.Errorf("over the limit of %d tasks in all; use a part of the trace", MaxTasks)
	errNoJobs       = errors.New("it has no job with a known time and size; write one job a line")
)

// readTR reads a job a line.
func readTR(in io.Reader) (trace Trace, err error) {
	tasks := 0
	err = eachLine(in, func(fields []string) error {
		j, err := parseTR(fields)
		if tasks += len(j.Tasks); tasks > MaxTasks {
			return errTooManyTasks
		}
		trace.Jobs = append(trace.Jobs, j)
		return err
	})
	if err != nil {
		return Trace{}, err
	} else if len(trace.Jobs) == 0 {
		return Trace{}, errNoJobs
	}
	return trace.ordered(), nil
}

// parseTR reads the format of Hawk's and Eagle's simulator: arrival, number of tasks, mean task time and
// each task's time.
func parseTR(fields []string) (Job, error) {
	const head = 3
	line := record{fields: fields}
	if len(fields) <= head {
		return Job{}, fmt.Errorf("%.40q is not a job; write its arrival, number of tasks, mean task time and each task's time, "+
			"separated by spaces (a gzipped file's name must end in .gz)", strings.Join(fields, " "))
	}
	j := Job{Due: line.seconds(1, "arrival", MaxTime)}
	count := line.count(2, "number of tasks")
	if line.err == nil && count != len(fields)-head {
		hint := "correct the count"
		if len(fields) == swfFields {
			hint += ", or end the name in .swf if this is the Standard Workload Format"
		}
		return Job{}, fmt.Errorf("field 2 says %d tasks, but %d task times follow; %s", count, len(fields)-head, hint)
	}
	j.Stated = line.seconds(3, "mean task time", job.MaxDuration)
	j.Tasks = make([]time.Duration, count)
	for i := range j.Tasks {
		j.Tasks[i] = line.seconds(head+1+i, "task time", job.MaxDuration)
	}
	return j, line.err
}

// record reads the fields of a line, numbered from 1, and keeps the first error.
type record struct {
	fields []string
	err    error
}

func (r *record) number(field int) (float64, bool) {
	value, err := strconv.ParseFloat(r.fields[field-1], 64)
	return value, err == nil
}

func (r *record) is(field int, want float64) bool {
	value, ok := r.number(field)
	return ok && value == want
}

func (r *record) seconds(field int, name string, limit time.Duration) time.Duration {
	if value, ok := r.number(field); ok && value >= 0 && value <= limit.Seconds() {
		return fromSeconds(value)
	}
	r.refuse(field, name, fmt.Sprintf("a number of seconds from 0 to %.0f, like 1.5", limit.Seconds()))
	return 0
}

func (r *record) count(field int, name string) int { return r.whole(field, name, 1, job.MaxTasks) }

func (r *record) whole(field int, name string, least, most int) int {
	if value, ok := r.number(field); ok && r.err == nil && value >= float64(least) && value <= float64(most) && value == float64(int(value)) {
		return int(value)
	}
	r.refuse(field, name, fmt.Sprintf("a whole number from %d to %d", least, most))
	return 0
}

func (r *record) refuse(field int, name, want string) {
	if r.err == nil {
		r.err = fmt.Errorf("field %d (%s) is %.40q; write %s", field, name, r.fields[field-1], want)
	}
}
