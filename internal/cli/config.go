package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/wire"
)

type configCommand struct {
	Get configGetCommand `cmd:"" help:"Print the settings in force."`
	Set configSetCommand `cmd:"" help:"Change settings, on every scheduler."`
}

type configGetCommand struct{ askFlags }

func (*configGetCommand) Help() string {
	return `SET is when harrier config set gave a setting its value. One without comes from the flags of the cluster's first scheduler. A tenant that is not listed has weight 1 and no cap.

Examples:

	harrier config get
	harrier config get --json | jq .tenant_caps`
}

func (g *configGetCommand) Run(p *command.Process) error {
	return g.converse(p, func(c *conversation) error {
		config, err := c.cluster.Config(c.Stop)
		if err != nil {
			return err
		}
		return c.report(httpapi.ViewConfig(config), configTable(config).render(c.colours))
	})
}

type configSetCommand struct {
	TenantCap    map[string]string `mapsep:"," placeholder:"TENANT=FRACTION|none" help:"The most that a tenant may hold of any resource. Repeatable."`
	TenantWeight map[string]string `mapsep:"," placeholder:"TENANT=WEIGHT" help:"A tenant's weight in a busy cluster. Repeatable."`
	Reserve      string            `placeholder:"FRACTION|auto" help:"The share of slots kept from long tasks."`
	Cutoff       string            `placeholder:"DURATION|auto" help:"The mean task time that makes a job long."`
	askFlags
}

func (*configSetCommand) Help() string {
	return `What is set holds over any scheduler's flag, also after a restart. The value unset gives a setting back to the flags. No running task is stopped.

Examples:

	harrier config set --tenant-cap batch=0.5 --tenant-weight web=3
	harrier config set --tenant-cap batch=none
	harrier config set --cutoff unset`
}

func (s *configSetCommand) Run(p *command.Process) error {
	return s.converse(p, func(c *conversation) error {
		config, err := c.cluster.SetConfig(c.Stop, wire.SetConfig{Reserve: s.Reserve, Cutoff: s.Cutoff, Weights: s.TenantWeight, Caps: s.TenantCap})
		if err != nil {
			return err
		}
		if len(config.Missed) > 0 {
			c.remark("No answer came from %s. A scheduler that has missed a change gets it once it is in reach.", inert(strings.Join(config.Missed, ", ")))
		}
		if !config.Saved {
			c.remark("No data folder has the change, so it lasts only while some scheduler runs.")
		}
		return c.report(httpapi.ViewChangedConfig(config), configTable(config).render(c.colours))
	})
}

func configTable(config wire.Config) table {
	type setting struct{ name, tenant string }
	changes := map[setting]wire.ConfigChange{}
	for _, change := range config.Changes {
		changes[setting{change.Name, change.Tenant}] = change
	}
	t := table{{"SETTING", "TENANT", "VALUE", "SET"}}
	add := func(s setting, value any) {
		when := ""
		if change, changed := changes[s]; changed {
			when = time.Unix(0, change.At).Format(time.DateTime)
		}
		t.add(s.name, s.tenant, value, when)
	}
	addTenants := func(name string, numbers map[string]float64, usual string) {
		values := map[string]string{}
		for s := range changes {
			if s.name == name {
				values[s.tenant] = usual
			}
		}
		for tenant, number := range numbers {
			values[tenant] = fmt.Sprint(number)
		}
		for _, tenant := range slices.Sorted(maps.Keys(values)) {
			add(setting{name, tenant}, values[tenant])
		}
	}
	var reserve, cutoff any = "auto", "auto"
	if config.Reserve != nil {
		reserve = *config.Reserve
	}
	if config.Cutoff > 0 {
		cutoff = config.Cutoff
	}
	add(setting{name: "policy"}, config.Policy)
	add(setting{name: "reserve"}, reserve)
	add(setting{name: "cutoff"}, cutoff)
	addTenants("tenant-weight", config.Weights, "1")
	addTenants("tenant-cap", config.Caps, "none")
	return t
}
