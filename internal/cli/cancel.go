package cli

import (
	"context"
	"fmt"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

type cancelCommand struct {
	jobArgument
	Task *string `short:"t" placeholder:"TASK" help:"Cancel only the task with this id or index. Its dependants are skipped."`
	askFlags
}

func (*cancelCommand) Help() string {
	return `Running commands get TERM, and KILL two seconds later. A job or task that has ended stays as it is.

Examples:

	harrier cancel "$id"
	harrier cancel "$id" --task 3`
}

func (k *cancelCommand) Run(p *command.Process) error {
	return k.converse(p, func(c *conversation) error {
		cancel := c.cluster.Cancel
		if k.Task != nil {
			index, err := c.findTask(k.ID, *k.Task)
			if err != nil {
				return err
			}
			cancel = func(ctx context.Context, id string) (job.Status, error) { return c.cluster.CancelTask(ctx, id, index) }
		}
		status, err := cancel(c.Stop, k.ID)
		if err != nil {
			return err
		}
		verb := "is"
		if status.State == job.Succeeded || status.State == job.Failed {
			verb = "has"
		}
		text := fmt.Sprintf("%s %s %s: %s.\n", nameJob(status), verb, c.colours.state(status.State.String()), describeCounts(status.Counts))
		return c.report(httpapi.ViewStatus(status), text)
	})
}
