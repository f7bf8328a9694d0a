package cli

import (
	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
)

type retryCommand struct {
	jobArgument
	Wait bool `short:"w" help:"Wait for the new job to end, and exit with status 1 unless it succeeded."`
	askFlags
}

func (*retryCommand) Help() string {
	return `The new job has the tasks that failed, timed out or were lost, and those that were skipped because of them. The first job must have ended.

Example:

	harrier wait "$id" || id=$(harrier retry --wait "$id")`
}

func (r *retryCommand) Run(p *command.Process) error {
	return r.converse(p, func(c *conversation) error {
		status, err := c.cluster.Retry(c.Stop, r.ID)
		if err != nil {
			return err
		}
		if !c.json {
			c.remark("Retrying %s as a new job.", english.Plural(status.Counts.Total, "task", ""))
		}
		if !r.Wait {
			return c.report(httpapi.ViewStatus(status), status.ID+"\n")
		}
		if err = c.announce(status.ID); err == nil {
			status, err = c.await(status.ID)
		}
		if err != nil {
			return err
		}
		return c.conclude(status)
	})
}
