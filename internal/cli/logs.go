package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

type logsCommand struct {
	jobArgument
	Task    *string `short:"t" xor:"task" placeholder:"TASK" help:"Print only the task with this id or index."`
	Follow  bool    `short:"f" help:"Go on until the job or the task ends, and exit with status 1 unless it succeeded."`
	Tag     bool    `help:"Start each line with its task's id or index, and a tab."`
	Consume bool    `xor:"task" help:"Follow as the job's reader, so that a job with much output can drop what was printed, and never pauses."`
	askFlags
}

func (*logsCommand) Help() string {
	return `A task's output is printed whole once it has ended: its stdout, or what its function returned, to stdout, and its stderr to stderr. Ctrl-C leaves the job running.

Examples:

	harrier logs "$id" --follow --tag
	harrier logs "$id" --task merge > merged.csv
	harrier logs "$id" --json | jq 'select(.state != "succeeded")'`
}

func (l *logsCommand) Run(p *command.Process) error {
	return l.converse(p, func(c *conversation) error {
		switch {
		case l.Consume:
			return c.leaving(l.ID, l.consume(c))
		case l.Task != nil:
			return l.one(c)
		}
		return l.all(c)
	})
}

func (l *logsCommand) all(c *conversation) error {
	seen := 0
	catchUp := func() (job.Status, bool, error) {
		for target := -1; ; {
			glimpse, err := c.peek(l.ID, seen)
			if glimpse.Skipped > 0 {
				c.remark("harrier: the job's reader has had %s, which the scheduler has since dropped", english.Plural(glimpse.Skipped, "result", ""))
			}
			for i := 0; i < len(glimpse.Results) && err == nil; i++ {
				err = l.print(c, &glimpse.Results[i])
			}
			status := glimpse.Status
			if target < 0 || l.Follow {
				target = status.Counts.Ended()
			}
			if seen += glimpse.Skipped + len(glimpse.Results); err != nil || seen >= target {
				return status, status.State.Ended() && seen == status.Counts.Total, err
			}
		}
	}
	if l.Follow {
		status, err := c.watch(l.ID, func() {}, catchUp)
		return outcome(status.State, err)
	}
	status, complete, err := catchUp()
	if left := status.Counts.Total - seen; err == nil && !complete && left > 0 {
		c.remark("harrier: %s not ended; --follow waits for the rest", english.Plural(left, "task has", "tasks have"))
	}
	return err
}

func (l *logsCommand) one(c *conversation) error {
	index, err := c.findTask(l.ID, *l.Task)
	if err != nil {
		return err
	}
	task, err := c.task(l.ID, index)
	if err == nil && l.Follow && !task.Result.State.Ended() {
		_, err = c.watch(l.ID, func() {}, func() (status job.Status, done bool, err error) {
			if status, err = c.cluster.Status(c.Stop, l.ID); err == nil {
				task, err = c.task(l.ID, index)
			}
			return status, task.Result.State.Ended(), err
		})
	}
	switch r := &task.Result; {
	case err != nil:
		return err
	case r.State == job.Unknown:
		return job.Errorf(job.NotFound, "the job's reader has had the result of task %d, which the scheduler has since dropped", index)
	case !r.State.Ended():
		c.remark("harrier: task %s is %v, and its output comes when it ends; --follow waits for that", nameTask(r.Index, r.ID), r.State)
		return nil
	case l.Follow:
		return outcome(r.State, l.print(c, r))
	}
	return l.print(c, &task.Result)
}

func (l *logsCommand) consume(c *conversation) error {
	reading, err := c.cluster.Follow(c.Stop, l.ID, 0)
	if errors.Is(err, job.NotFound) { // an earlier reader may have made room
		var glimpse client.Glimpse
		if glimpse, err = c.peek(l.ID, 0); err == nil {
			c.remark("harrier: going on after the %d results that were read and dropped", glimpse.Skipped)
			reading, err = c.cluster.Follow(c.Stop, l.ID, glimpse.Skipped)
		}
	}
	if err != nil {
		return err
	}
	var unwritten error
	err = reading.Each(c.Stop, func(r *job.Result) bool {
		unwritten = l.print(c, r)
		return unwritten == nil
	})
	return outcome(reading.State(), cmp.Or(unwritten, err))
}

func (l *logsCommand) print(c *conversation, r *job.Result) error {
	if c.json {
		return c.report(httpapi.ViewResult(r), "")
	}
	process := cmp.Or(r.Process, &job.Process{Stdout: r.Output})
	if len(r.Output) > 0 && l.Task == nil {
		process.Stdout = terminated(r.Output)
	}
	err := cmp.Or(l.write(c.Stdout, r, process.Stdout), l.write(c.Stderr, r, process.Stderr))
	if process.Truncated {
		c.remark("harrier: the output of task %s was cut at the scheduler's --max-output", nameTask(r.Index, r.ID))
	}
	if len(process.Killed) > 0 {
		c.remark("harrier: task %s: %s", nameTask(r.Index, r.ID), process.DescribeKilled())
	}
	if r.State.Failure() || l.Task != nil && r.State != job.Succeeded {
		c.remark("harrier: t%s", describeFault(r)[1:])
	}
	return err
}

func (l *logsCommand) write(w io.Writer, r *job.Result, output []byte) error {
	if len(output) == 0 {
		return nil
	}
	if l.Tag {
		var tagged []byte
		for line := range bytes.Lines(terminated(output)) {
			tagged = fmt.Appendf(tagged, "%s\t%s", cmp.Or(inert(r.ID), fmt.Sprint(r.Index)), line)
		}
		output = tagged
	}
	_, err := w.Write(output)
	return err
}

// terminated ends in a newline, and leaves the bytes after the text alone.
func terminated(text []byte) []byte {
	return fmt.Appendf(nil, "%s\n", bytes.TrimSuffix(text, []byte("\n")))
}
