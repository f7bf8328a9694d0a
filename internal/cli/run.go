package cli

import (
	"context"
	"errors"
	"io"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/run"
	"github.com/harrier-sched/harrier/internal/store"
)

// localMaxOutput is small because nobody reads a private cluster's retained output again.
const localMaxOutput = 64 << 10

type runCommand struct {
	clusterFlags
	run.Flags
}

func (*runCommand) Help() string {
	return `Without --addr the tasks run on this machine, in your folder and with your environment. With --send or --return, each runs in a folder of its own, here or on a cluster. With no list (:::, ::::, -a or --range), the inputs are the lines of stdin. Several lists give every combination. With no command, each input is a line for sh.

Examples:

	harrier run -k -- sha256sum ::: go.mod README.md
	find . -name '*.log' -print0 | harrier run -0 -j 8 -- gzip
	harrier run --joblog log.tsv --resume-failed -- convert {} {.}.jpg ::: *.png
	harrier run -- ./train --rate {1} --seed {2} ::: 0.1 0.01 ::: 1 2 3
	harrier run --colsep , --header : -- ./train --rate {rate} :::: runs.csv
	harrier run --pipe --block 10M -k -- gzip < big > big.gz
	harrier run --send convert.sh --send {} --return {.}.jpg -- ./convert.sh ::: *.png
	harrier run --addr 127.0.0.1:7420 --range 1-100 --shell -- 'echo {} on $(hostname)'

Each flag has a variable, such as HARRIER_RUN_JOBS.`
}

func (c *runCommand) Run(p *command.Process) error {
	// The cluster is reached only once the flags have proved good, and never for --dry-run.
	opened := make(chan io.Closer, 1)
	open := func(ctx context.Context, spec job.Spec, hooks run.Hooks) (run.Job, error) {
		cluster, closer, err := c.cluster(ctx, hooks.Log)
		if err != nil {
			return nil, err
		}
		opened <- closer
		options := client.Options{Attached: true, OnOutput: hooks.OnOutput}
		if hooks.Supplier != nil {
			options.Files = hooks.Supplier
			options.OnReturned = func(ctx context.Context, from store.Blobs, jobID string, r *job.Result) error {
				return hooks.OnReturned(ctx, from, jobID, r)
			}
		}
		j, err := cluster.Open(ctx, spec, options)
		if err != nil {
			return nil, err
		}
		return openJob{j, cluster}, nil
	}
	done := make(chan error, 1)
	go func() {
		err := run.Run(p.Stop, &c.Flags, open, p.Stdin, p.Stdout, p.Stderr)
		if len(opened) > 0 {
			_ = (<-opened).Close() // the outcome is settled, and this only stops what is left
		}
		done <- err
	}()
	select {
	case err := <-done:
		if errors.Is(err, run.ErrTasksFailed) {
			return command.ErrReported
		}
		return err
	case <-p.StopNow.Done():
		return p.StopNow.Err() // local tasks die with this process, and an attached job with its link
	}
}

// openJob is a run.Job.
type openJob struct {
	*client.Job
	cluster *client.Client
}

func (j openJob) Slots(ctx context.Context) (slots int, err error) {
	workers, err := j.cluster.Workers(ctx)
	for _, w := range workers {
		slots += w.Slots
	}
	return slots, err
}

func (c *runCommand) cluster(ctx context.Context, log *zap.Logger) (*client.Client, io.Closer, error) {
	if len(c.Addr) > 0 {
		remote, err := c.dial(ctx)
		return remote, remote, err
	}
	local, err := node.StartLocal(context.Background(), node.LocalConfig{
		Settings: settings.Given{Reserve: new(0.0)},
		Workers:  1, Worker: worker.Config{Config: daemon.Config{Logger: log}, Slots: c.LocalSlots(), Lend: new(false), InheritGPUs: true}, MaxOutput: localMaxOutput,
	})
	if err != nil {
		return nil, nil, err
	}
	return local.Client(), local, nil
}
