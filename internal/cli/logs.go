package cli

import (
	"cmp"
	"errors"

	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

var followPauses = backoff.Doubling{First: pollPauses.First, Longest: client.LookInterval}

type logsCommand struct {
	jobArgument
	Task        *string `short:"t" xor:"task" placeholder:"TASK" help:"Print only the task with this id or index."`
	Follow      bool    `short:"f" help:"Print lines as they are written until the job or the task ends, and exit with status 1 unless it succeeded."`
	Tag         bool    `help:"Start each line with its task's id or index, and a tab."`
	Attempt     *int    `xor:"attempts" placeholder:"N" help:"Print this attempt of the --task, from 1, instead of its latest."`
	AllAttempts bool    `xor:"attempts" help:"Print earlier attempts too."`
	Consume     bool    `xor:"task" help:"Follow as the job's reader, so that results that were printed may be dropped. This frees a job that a full store has paused."`
	askFlags
}

func (*logsCommand) Help() string {
	return `It prints all that each task's latest attempt has written so far: its stdout, or what its function returned, to stdout, and its stderr to stderr. If some of that is damaged or lost, it prints the rest and exits with status 1. Ctrl-C leaves the job running.

Examples:

	harrier logs "$id" --follow --tag
	harrier logs "$id" --task merge > merged.csv
	harrier logs "$id" --task merge --attempt 1
	harrier logs "$id" --json | jq 'select(.state != "succeeded")'`
}

func (l *logsCommand) Run(p *command.Process) error {
	switch {
	case l.Attempt != nil && l.Task == nil:
		return job.Errorf(job.Invalid, "--attempt needs --task; for those of every task, use --all-attempts")
	case l.Attempt != nil && *l.Attempt < 1:
		return job.Errorf(job.Invalid, "--attempt: %d is not an attempt's number; they count from 1", *l.Attempt)
	case l.JSON && (l.Attempt != nil || l.AllAttempts):
		return job.Errorf(job.Invalid, "--json prints results, and earlier attempts have none; leave it out to see their output")
	}
	return l.converse(p, func(c *conversation) (err error) {
		out := newLogPrinter(c, l)
		switch {
		case l.Consume:
			err = c.leaving(l.ID, l.consume(out))
		case l.Task != nil:
			err = l.one(out)
		default:
			err = l.all(out)
		}
		if err = cmp.Or(out.close(), err); err == nil && out.incomplete {
			return command.ErrReported
		}
		return err
	})
}

func (l *logsCommand) all(out *logPrinter) error {
	// Before the results, so that a task that ends in between is in one or the other.
	status, running, err := out.tasks(l.ID, []job.State{job.Running})
	if err != nil {
		return err
	}
	out.racing = status.Replicas > 1
	for i := range running {
		out.begin(&running[i].Result, running[i].Result.Attempt)
	}
	results := resultsLog{out: out, endedBefore: status.Counts.Ended()}
	if l.Follow {
		status, err = out.watch(l.ID, followPauses, func() {}, func() (job.Status, bool, error) {
			status, err := results.catchUp()
			done := status.State.Ended() && results.seen == status.Counts.Total
			if out.wholeLines = status.Counts.Total > 1; err == nil {
				err = out.live(done, func(int) bool { return true })
			}
			return status, done, err
		})
		return outcome(status.State, err)
	}
	status, err = results.catchUp()
	for i := 0; i < len(running) && err == nil; i++ {
		err = out.printSoFar(&running[i].Result)
	}
	if left := status.Counts.Total - results.seen; err == nil && left > 0 {
		out.say("%s not ended; --follow waits for the rest", english.Plural(left, "task has", "tasks have"))
	}
	return err
}

// resultsLog prints a job's tasks in the order in which they end. Looking at them leaves them unread.
type resultsLog struct {
	out         *logPrinter
	endedBefore int // the command began
	seen        int
}

func (r *resultsLog) catchUp() (job.Status, error) {
	for target := -1; ; {
		glimpse, err := r.out.peek(r.out.flags.ID, r.seen)
		if err != nil {
			return glimpse.Status, err
		}
		if r.seen += glimpse.Skipped; glimpse.Skipped > 0 {
			r.out.lacks("the job's reader has had %s, which the scheduler has since dropped", english.Plural(glimpse.Skipped, "result", ""))
		}
		for i := range glimpse.Results {
			if result := &glimpse.Results[i]; r.seen < r.endedBefore || !r.out.flags.Follow {
				r.out.begin(result, result.Attempt)
			}
			if err := r.out.printResult(&glimpse.Results[i]); err != nil {
				return glimpse.Status, err
			}
			r.seen++
		}
		if target < 0 {
			target = glimpse.Status.Counts.Ended()
		}
		if r.seen >= target || len(glimpse.Results) == 0 {
			return glimpse.Status, nil
		}
	}
}

func (l *logsCommand) one(out *logPrinter) error {
	index, err := out.findTask(l.ID, *l.Task)
	if err != nil {
		return err
	}
	task, err := out.task(l.ID, index)
	r := &task.Result
	switch {
	case err != nil:
		return err
	case r.State == job.Unknown:
		return job.Errorf(job.NotFound, "the job's reader has had the result of task %d, which the scheduler has since dropped", index)
	case l.Attempt != nil:
		return out.printAttempt(r, *l.Attempt)
	}
	out.begin(r, r.Attempt)
	switch {
	case !l.Follow && r.State.Ended():
		return out.printResult(r)
	case !l.Follow:
		err = out.printSoFar(r)
		out.say("task %s is %v; --follow waits for the rest", nameTask(r.Index, r.ID), r.State)
		return err
	}
	status, err := out.cluster.Status(out.Stop, l.ID)
	if err != nil {
		return err
	}
	out.racing = status.Replicas > 1
	_, err = out.watch(l.ID, followPauses, func() {}, func() (job.Status, bool, error) {
		now, err := out.task(l.ID, index)
		if err == nil && now.Result.State.Ended() {
			*r = now.Result
			err = out.printResult(r)
		}
		if err == nil {
			err = out.live(r.State.Ended(), func(other int) bool { return other == index })
		}
		return job.Status{}, r.State.Ended(), err
	})
	return outcome(r.State, err)
}

// consume prints each task once it has ended.
func (l *logsCommand) consume(out *logPrinter) error {
	reading, err := out.cluster.Follow(out.Stop, l.ID, 0)
	if errors.Is(err, job.NotFound) { // an earlier reader may have made room
		var glimpse client.Glimpse
		if glimpse, err = out.peek(l.ID, 0); err == nil {
			out.lacks("going on after the %d results that were read and dropped", glimpse.Skipped)
			reading, err = out.cluster.Follow(out.Stop, l.ID, glimpse.Skipped)
		}
	}
	if err != nil {
		return err
	}
	reading.LeaveOutput()
	var unprinted error
	err = reading.Each(out.Stop, func(r *job.Result) bool {
		out.begin(r, r.Attempt)
		unprinted = out.printResult(r)
		return unprinted == nil
	})
	if err = cmp.Or(unprinted, err); err == nil {
		err = out.live(true, nil)
	}
	return outcome(reading.State(), err)
}

// printJSON prints a result as the HTTP API gives it.
func (p *logPrinter) printJSON(r *job.Result) error {
	if err := p.cluster.Fill(p.Stop, p.flags.ID, r); err != nil {
		return p.passOver(err)
	}
	return p.report(httpapi.ViewResult(r), "")
}
