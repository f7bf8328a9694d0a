package daemon

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/launch"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/executor"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/proc"
)

// Worker is the command line of `worker` and `harrier worker`.
type Worker struct {
	Listen string `placeholder:"HOST:PORT" help:"Serve the links and the health checks here (default: a free port on loopback)."`
	MemberFlags
	Count      int               `default:"1" placeholder:"N" help:"Run N workers in this process, each with its own ports, to try out a large cluster."`
	Slots      *int              `placeholder:"N" help:"Run N tasks at once, besides those in lent slots (default: one for each CPU)."`
	Label      map[string]string `mapsep:"," placeholder:"KEY=VALUE" help:"A label that jobs can require. Repeatable."`
	NoCommands bool              `help:"Run only functions, never OS commands."`
	Speed      float64           `default:"1" help:"How fast it is: a task is expected to take its estimate divided by this."`
	Cost       float64           `default:"0" help:"The price of one slot for one second, in any unit that all workers share."`

	IdleTimeout time.Duration  `placeholder:"DURATION" help:"Leave after this long with no work, and no value that a job may read (default: never)."`
	TimeLimit   *time.Duration `placeholder:"DURATION" help:"Have left after this long, and take only tasks that should end by then. 0 is no limit (default: none, or the end of the Slurm job)."`
	// These two are for harrier alloc.
	JoinTimeout        time.Duration `hidden:""`
	CredentialsOnStdin bool          `hidden:""`

	LendingFlags
	ResourceFlags
	ExecutorFlags
}

// Help is the text under the summary.
func (*Worker) Help() string {
	return `It runs OS commands, and the functions noop, echo, sleep and spin.

Examples:

	harrier worker --join 127.0.0.1:7420
	harrier worker --join 127.0.0.1:7420 --slots 8 --label zone=a --resource gpu=2

Each flag has a variable, such as HARRIER_WORKER_SLOTS.`
}

// Run serves until a signal comes.
func (c *Worker) Run(p *command.Process) error {
	begun := time.Now()
	resources, err := c.resources()
	config := worker.Config{Lend: c.Lend, Labels: c.Label, Resources: resources, NoCommands: c.NoCommands, Speed: c.Speed, Cost: c.Cost}
	if c.Slots != nil {
		config.Slots = *c.Slots
	}
	_, unnamed := c.Label[""]
	switch {
	case err != nil:
		return err
	case len(c.Join) == 0:
		return invalid("--join: a worker needs a cluster; give the listen address of any member, such as --join 127.0.0.1:7420")
	case c.Slots != nil && *c.Slots < 1:
		return invalid("--slots: a worker needs at least 1; leave it out for one for each CPU")
	case c.Speed == 0:
		return invalid("--%s", job.CheckWorker(c.Speed, c.Cost))
	case c.IdleTimeout < 0:
		return invalid("--idle-timeout: it is negative; write it like 5m, or 0 for never")
	case c.TimeLimit != nil && (*c.TimeLimit < 0 || *c.TimeLimit > job.MaxDuration):
		return invalid("--time-limit: it must be from 0, for none, to a year; write it like 4h")
	case unnamed:
		return invalid("--label: a label needs a name; write it like zone=a")
	}
	if c.CredentialsOnStdin {
		c.given = new(launch.Credentials)
		if err := json.NewDecoder(p.Stdin).Decode(c.given); err != nil {
			return invalid("the allocator's token has not come on stdin (%v); ssh and the login's start-up files must leave stdin alone", err)
		}
	}
	fitToSlurm(&config)
	config.IdleTimeout, config.JoinTimeout = c.IdleTimeout, c.JoinTimeout
	forgetLocalCluster()
	if c.NoCommands {
		c.DefaultExecutor = "" // a Python call can run any command
	}
	return c.serve(p, true, func(h *host) error {
		if why := proc.UseCgroup(); why != nil {
			h.log.Debug("the worker measures the memory of tasks itself", zap.NamedError("since", why))
		} else {
			h.log.Info("tasks that declare memory get cgroups of their own")
		}
		if config.Funcs, err = c.funcs(p.Stop, h, executor.Start); err != nil {
			return err
		}
		config.Config, config.Suspendable, config.DismissIdle = c.config(c.Listen, h), h.executors.Serves, h.executors.DismissIdle
		config.SafeExecutors = c.SafeExecutor
		if end := leaveBy(p.Stop, begun, c.TimeLimit, h.log); !end.IsZero() {
			config.TimeLimit = max(1, time.Until(end))
		}
		crowd, err := node.StartCrowd(p.Stop, config, c.Count)
		for _, w := range crowd {
			h.add("worker", w)
		}
		return err
	})
}

// Foresee checks some of a worker's flags, and says what it would offer by those alone.
func Foresee(slots int, labels map[string]string, r *ResourceFlags, e *ExecutorFlags) (proto.WorkerInfo, error) {
	info := proto.WorkerInfo{Slots: slots, Labels: labels, Commands: true}
	amounts, err := r.resources()
	if err != nil {
		return info, err
	}
	for name, amount := range amounts {
		if err := info.Resources.Set(name, amount); err != nil {
			return info, invalid("--resource: %v", err)
		}
	}
	commands, err := e.commands()
	if err != nil {
		return info, err
	}
	info.Funcs = slices.AppendSeq(slices.Collect(maps.Keys(worker.StockFuncs())), maps.Keys(commands))
	return info, worker.CheckLabels(labels)
}
