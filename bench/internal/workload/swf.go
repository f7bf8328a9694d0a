package workload

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// This file reads the Standard Workload Format. Each processor of a job becomes a task of the job's run time.

// The fields of a line.
const (
	swfNumber    = 1
	swfSubmit    = 2
	swfWait      = 3
	swfRunTime   = 4
	swfAllocated = 5
	swfRequested = 8
	swfEstimate  = 9
	swfStatus    = 11
	swfUser      = 12
	swfProgram   = 14
	swfFields    = 18
)

// The statuses of a line that holds only a part of a job that was swapped out or checkpointed.
const (
	swfContinued     = 2
	swfLastCompleted = 3
	swfLastFailed    = 4
)

// unknown is what the format writes for a missing value.
const unknown = -1

// swfJob is a line, or the sum of a job's parts.
type swfJob struct {
	number        string
	isPart        bool
	due, runTime  time.Duration // or unknown
	processors    int           // 0 if unknown
	stated        time.Duration
	waited        time.Duration
	user, program string
}

func (j *swfJob) complete() bool { return j.due != unknown && j.runTime != unknown && j.processors > 0 }

// readSWFJobs makes one job of a job's parts. A log may have a line for the whole job too, which then counts alone.
func readSWFJobs(in io.Reader) (jobs []*swfJob, err error) {
	partsOf, hasWholeLine := map[string]*swfJob{}, map[string]bool{}
	err = eachLine(in, func(fields []string) error {
		j, err := parseSWF(fields)
		switch {
		case err != nil:
			return err
		case len(jobs) == MaxTasks:
			return errTooManyTasks
		case !j.isPart:
			hasWholeLine[j.number] = true
		case partsOf[j.number] != nil:
			return partsOf[j.number].add(j)
		default:
			partsOf[j.number] = j
		}
		jobs = append(jobs, j)
		return nil
	})
	return slices.DeleteFunc(jobs, func(j *swfJob) bool { return j.isPart && hasWholeLine[j.number] }), err
}

// Logged is a job as a log has it.
type Logged struct {
	User, Program    string // numbers, or -1
	Processors       int
	Submitted, Ended time.Duration
	Took, Requested  time.Duration // the latter is zero if it is unknown
}

// ReadLog reads a file in the Standard Workload Format, in order of arrival. A job whose wait is unknown started at once.
func ReadLog(path string) ([]Logged, error) {
	return readFile("log", path, func(in io.Reader, _ string) (log []Logged, err error) {
		jobs, err := readSWFJobs(in)
		for _, j := range jobs {
			if j.complete() {
				log = append(log, Logged{User: j.user, Program: j.program, Processors: j.processors, Submitted: j.due, Ended: j.due + j.waited + j.runTime, Took: j.runTime, Requested: j.stated})
			}
		}
		if len(log) == 0 {
			return nil, cmp.Or(err, errNoJobs)
		}
		slices.SortStableFunc(log, func(a, b Logged) int { return cmp.Compare(a.Submitted, b.Submitted) })
		return log, err
	})
}

func readSWF(in io.Reader) (trace Trace, err error) {
	jobs, err := readSWFJobs(in)
	if err != nil {
		return Trace{}, err
	}
	tasks := 0
	for _, j := range jobs {
		switch {
		case !j.complete():
			trace.Skipped++
		case tasks+j.processors > MaxTasks:
			return Trace{}, fmt.Errorf("the line of job %.40s: %w", j.number, errTooManyTasks)
		default:
			tasks += j.processors
			trace.Jobs = append(trace.Jobs, Job{Due: j.due, Tasks: slices.Repeat([]time.Duration{j.runTime}, j.processors), Stated: j.stated})
		}
	}
	if len(trace.Jobs) == 0 {
		return Trace{}, errNoJobs
	}
	return trace.ordered(), nil
}

// add takes in a later part. The job arrived once, with the first.
func (j *swfJob) add(part *swfJob) error {
	j.processors = max(j.processors, part.processors)
	if j.runTime == unknown || part.runTime == unknown {
		j.runTime = unknown
		return nil
	}
	if j.runTime += part.runTime; j.runTime > job.MaxDuration {
		return fmt.Errorf("the parts of job %.40s run for over a year; give each job its own number in field 1", j.number)
	}
	return nil
}

func parseSWF(fields []string) (*swfJob, error) {
	if len(fields) != swfFields {
		return nil, fmt.Errorf("it has %d fields, but the Standard Workload Format has %d, separated by spaces; "+
			"write -1 for an unknown one, and ; before a comment", len(fields), swfFields)
	}
	line := record{fields: fields}
	seconds := func(field int, name string, limit time.Duration) time.Duration {
		if line.is(field, unknown) {
			return unknown
		}
		return line.seconds(field, name, limit)
	}
	j := &swfJob{
		number:  strings.Clone(fields[swfNumber-1]), // or it would keep its whole line
		isPart:  line.is(swfStatus, swfContinued) || line.is(swfStatus, swfLastCompleted) || line.is(swfStatus, swfLastFailed),
		due:     seconds(swfSubmit, "submit time", MaxTime),
		runTime: seconds(swfRunTime, "run time", job.MaxDuration),
		// Logs write "no limit" as a huge request.
		stated: min(max(0, seconds(swfEstimate, "requested time", MaxTime)), job.MaxDuration),
	}
	j.user, j.program = strings.Clone(fields[swfUser-1]), strings.Clone(fields[swfProgram-1])
	if wait, err := time.ParseDuration(fields[swfWait-1] + "s"); err == nil { // a trace does without it, so it may be anything
		j.waited = min(max(0, wait), job.MaxDuration)
	}
	for _, field := range []int{swfAllocated, swfRequested} {
		if j.processors == 0 && !line.is(field, unknown) && !line.is(field, 0) {
			j.processors = line.count(field, "processors")
		}
	}
	return j, line.err
}
