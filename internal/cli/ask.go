package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/client"
)

const defaultAddr = "127.0.0.1:7420"

// The longest of pollPauses is how late a command that waits may notice a change.
var pollPauses = backoff.Doubling{First: 2 * time.Millisecond, Longest: 250 * time.Millisecond}

// askFlags belong to the commands that ask something of a cluster.
type askFlags struct {
	JSON bool     `name:"json" help:"Print JSON, as the HTTP API does."`
	Addr []string `env:"HARRIER_ADDR" placeholder:"HOST:PORT" group:"Reaching the cluster" help:"Ask any of these schedulers (default: HARRIER_ADDR, then 127.0.0.1:7420)."`

	Credentials credentialFlags `embed:"" group:"Reaching the cluster"`
}

type jobArgument struct {
	ID string `arg:"" completes:"jobs" help:"The job's id."`
}

// conversation is a command's link to a cluster, and its output.
type conversation struct {
	*command.Process
	cluster *client.Client
	json    bool
	colours palette
}

func (f *askFlags) converse(p *command.Process, talk func(*conversation) error) error {
	flags := clusterFlags{f.Addr, f.Credentials}
	if len(flags.Addr) == 0 {
		flags.Addr = []string{defaultAddr}
	}
	cluster, err := flags.dial(p.Stop)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return talk(&conversation{p, cluster, f.JSON, paletteOf(p.Stdout)})
}

// poll calls look, less and less often, until that is done.
func (c *conversation) poll(pauses backoff.Doubling, look func() (done bool, err error)) error {
	for pause := pauses.First; ; pause = pauses.After(pause) {
		if done, err := look(); done || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-c.Stop.Done():
			return c.Stop.Err()
		}
	}
}

// report prints the view with --json, and otherwise the text.
func (c *conversation) report(view any, text string) error {
	if c.json {
		encoder := json.NewEncoder(c.Stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(view)
	}
	_, err := io.WriteString(c.Stdout, text)
	return err
}

// remark is a line for the person, and no part of the result.
func (c *conversation) remark(format string, args ...any) {
	fmt.Fprintf(c.Stderr, format+"\n", args...)
}
