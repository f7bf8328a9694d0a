package cli

import (
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/version"
)

type versionCommand struct {
	JSON bool `name:"json" help:"Print the version, the Go release and the platform as JSON."`
}

func (c *versionCommand) Run(p *command.Process) error {
	if c.JSON {
		return json.NewEncoder(p.Stdout).Encode(map[string]string{
			"version": version.String(), "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH,
		})
	}
	_, err := fmt.Fprintln(p.Stdout, command.VersionLine("harrier"))
	return err
}
