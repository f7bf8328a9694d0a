package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

type waitCommand struct {
	jobArgument
	askFlags
}

func (*waitCommand) Help() string {
	return `It exits with status 0 if every task succeeded, and 1 if not. Ctrl-C leaves the job running.

Example:

	id=$(harrier submit job.yaml) && harrier wait "$id" && echo done`
}

func (w *waitCommand) Run(p *command.Process) error {
	return w.converse(p, func(c *conversation) error {
		status, err := c.await(w.ID)
		if err == nil {
			err = c.report(httpapi.ViewStatus(status), c.summary(status, c.colours))
		}
		return outcome(status.State, err)
	})
}

// outcome makes a job that did not succeed an exit status of 1.
func outcome(state job.State, err error) error {
	if err == nil && state != job.Succeeded {
		return command.ErrReported
	}
	return err
}

func (c *conversation) summary(s job.Status, colours palette) string {
	return fmt.Sprintf("%s %s after %v: %s.\n", nameJob(s), colours.state(s.State.String()), rounded(s.Elapsed), describeCounts(s.Counts)) +
		c.describeFailures(s)
}

func (c *conversation) await(id string) (job.Status, error) {
	return c.awaitBy(id, func() (job.Status, error) { return c.cluster.Status(c.Stop, id) })
}

// awaitBy shows progress until ask says that the job has ended.
func (c *conversation) awaitBy(id string, ask func() (job.Status, error)) (job.Status, error) {
	progress := c.newProgress()
	return c.watch(id, pollPauses, progress.clear, func() (job.Status, bool, error) {
		status, err := ask()
		if err == nil {
			progress.show(status.Counts)
		}
		return status, status.State.Ended(), err
	})
}

// watch polls a job until look is done. It says what holds the job up, and outwaits an election.
// It calls makeRoom before each remark, and at the end.
func (c *conversation) watch(id string, pauses backoff.Doubling, makeRoom func(), look func() (_ job.Status, done bool, _ error)) (last job.Status, err error) {
	defer c.cluster.LendSlot(c.Stop)()
	said, answered := "", false
	say := func(remark string) {
		if remark != said {
			makeRoom()
			c.remark("%s", remark)
		}
		said = remark
	}
	err = c.poll(pauses, func() (bool, error) {
		status, done, err := look()
		switch {
		case client.Durable(id) && answered && errors.Is(err, job.Unavailable):
			say("The durable jobs have no leader in reach; waiting for one.")
			return false, nil
		case err != nil:
			return false, err
		case status.Paused:
			say(fmt.Sprintf("The job is paused until its results are read or stored. If its scheduler's store is full, make room, or run `harrier logs --consume %s`.", id))
		}
		last, answered = status, true
		return done, nil
	})
	makeRoom()
	return last, c.leaving(id, err)
}

// leaving says that an interruption has not touched the job.
func (c *conversation) leaving(id string, err error) error {
	if errors.Is(err, context.Canceled) {
		c.remark("Job %s goes on. `harrier cancel %[1]s` stops it.", id)
	}
	return err
}

// progress is a line on a terminal that is written over.
type progress struct {
	*conversation
	wanted, shown bool
}

func (c *conversation) newProgress() *progress {
	return &progress{conversation: c, wanted: isTerminal(c.Stderr)}
}

func (p *progress) show(counts job.Counts) {
	if p.shown = p.wanted; p.shown {
		fmt.Fprintf(p.Stderr, "\r%d of %d tasks ended, %d failed\x1b[K", counts.Ended(), counts.Total, counts.Failures())
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(p.Stderr, "\r\x1b[K")
	}
	p.shown = false
}
