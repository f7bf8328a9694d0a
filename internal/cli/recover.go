package cli

import (
	"fmt"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

type recoverCommand struct {
	DataDir  string `required:"" placeholder:"DIR" help:"A backup, or the folder of the one central that is left. No scheduler may be using it."`
	StoreDir string `placeholder:"DIR" help:"The store that goes with it, if the central had a --store-dir."`
}

func (*recoverCommand) Help() string {
	return `The folder keeps its jobs and forgets the other centrals, so that it can lead alone.
Stop every other central first, and empty its folder afterwards.
If its store lacks some jobs or output, it is recovered all the same; the status is then 1.

Examples:

	harrier recover --data-dir /var/lib/harrier`
}

func (c *recoverCommand) Run(p *command.Process) error {
	if err := journal.Recover(c.DataDir); err != nil {
		return err
	}
	if err := scheduler.CheckStore(p.Stop, c.DataDir, c.StoreDir); err != nil {
		return fmt.Errorf("recovered %s, but %w", c.DataDir, err)
	}
	_, err := fmt.Fprintf(p.Stdout, "Recovered %s. Start a scheduler with it, and then any other centrals with empty folders.\n", c.DataDir)
	return err
}
