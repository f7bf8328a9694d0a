package main

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/harrier-sched/harrier"
)

const (
	joinTimeout  = 30 * time.Second
	drainTimeout = time.Second
)

var funcs = []harrier.Handler{
	wordCount.mapper, wordCount.reducer, groupBy.mapper, groupBy.reducer, sortLoad, sortPartition, sortMerge, sortCheck,
}

type workerCommand struct {
	Join          string `required:"" help:"The address of any member of the cluster."`
	Listen        string `default:"127.0.0.1:0" help:"This process's address, as the others reach it."`
	TLSDir        string `help:"The folder with the cluster's certificates and token."`
	Name          string `help:"A name that no other worker has (default: made up)."`
	Slots         int    `help:"Tasks at once (default: one for each CPU)."`
	StoreDir      string `help:"The folder for values (default: a temporary one)."`
	MetricsListen string `help:"An address at which to serve /metrics."`
	Child         bool   `hidden:"" help:"Stop at the end of standard input."`
}

func (c *workerCommand) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if c.Child {
		go func() { // The pipe closes however the driver ends, so no worker is left behind.
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}

	joining, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	worker, err := harrier.StartWorker(joining, harrier.WorkerConfig{
		Join: []string{c.Join}, Listen: c.Listen, TLSDir: c.TLSDir, Name: c.Name, StoreDir: c.StoreDir, MetricsListen: c.MetricsListen,
		Slots: c.Slots, Lend: new(false), // Each task holds a chunk in memory.
		Funcs: funcs, NoCommands: true,
	})
	if errors.Is(err, context.Canceled) {
		return nil // Told to stop while joining: a small job can be over before StartWorker returns.
	} else if err != nil {
		return err
	}
	<-ctx.Done()
	draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	_ = worker.Shutdown(draining) // Tasks that are cut short run elsewhere.
	return nil
}
