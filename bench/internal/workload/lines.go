package workload

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const maxLine = 64 << 20

// lineFormat turns the fields of a line into a job. A job without tasks is one to leave out.
type lineFormat func(fields []string) (Job, error)

// readLines reads a job a line. A comment runs from # or ; at the start of a line to its end.
func readLines(in io.Reader, format lineFormat) (Trace, error) {
	lines := bufio.NewScanner(asText(in))
	lines.Buffer(nil, maxLine)
	var trace Trace
	number, tasks := 1, 0
	for ; lines.Scan() && lines.Err() == nil; number++ {
		fields := strings.Fields(lines.Text())
		if len(fields) == 0 || fields[0][0] == '#' || fields[0][0] == ';' {
			continue
		}
		j, err := format(fields)
		if err != nil {
			return Trace{}, fmt.Errorf("line %d: %w", number, err)
		}
		if tasks += len(j.Tasks); tasks > MaxTasks {
			return Trace{}, fmt.Errorf("line %d: over the limit of %d tasks in all; use a part of the trace", number, MaxTasks)
		}
		if len(j.Tasks) == 0 {
			trace.Skipped++
		} else {
			trace.Jobs = append(trace.Jobs, j)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Trace{}, fmt.Errorf("line %d: over the limit of 64 MiB; write one job a line", number)
	case err != nil:
		return Trace{}, fmt.Errorf("it cannot be read from line %d on: %w", number, err)
	case len(trace.Jobs) == 0:
		return Trace{}, errors.New("it has no job with a known time and size; write one job a line, ended by LF or CRLF")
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

const swfFields = 18

// parseSWF reads the Standard Workload Format. Each processor of a job becomes a task of the job's run time.
func parseSWF(fields []string) (Job, error) {
	const submit, runTime, allocated, requested, estimate = 2, 4, 5, 8, 9
	if len(fields) != swfFields {
		return Job{}, fmt.Errorf("it has %d fields, but the Standard Workload Format has %d, separated by spaces; "+
			"write -1 for an unknown one, and ; before a comment", len(fields), swfFields)
	}
	line := record{fields: fields}
	processors := allocated
	if line.is(allocated, -1) || line.is(allocated, 0) {
		processors = requested
	}
	if line.is(submit, -1) || line.is(runTime, -1) || line.is(processors, -1) || line.is(processors, 0) {
		return Job{}, nil
	}
	j := Job{Due: line.seconds(submit, "submit time", MaxTime)}
	each := line.seconds(runTime, "run time", job.MaxDuration)
	j.Tasks = slices.Repeat([]time.Duration{each}, line.count(processors, "processors"))
	if !line.is(estimate, -1) {
		// Logs write "no limit" as a huge request.
		j.Stated = min(line.seconds(estimate, "requested time", MaxTime), job.MaxDuration)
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
