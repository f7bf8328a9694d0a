package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/harrier-sched/harrier"
)

const (
	tokenVariable = "HARRIER_TOKEN"
	joinTimeout   = 30 * time.Second
	drainTimeout  = time.Second
)

type networkFlags struct {
	Listen   string `default:"127.0.0.1:0" help:"This process's address, as the others reach it."`
	Insecure bool   `help:"Allow an address beyond loopback. Nothing is encrypted."`
}

type workerCommand struct {
	networkFlags
	Join  string `required:"" help:"The driver's address."`
	Name  string `help:"A name that no other worker has (default: made up)."`
	Slots int    `help:"Tasks at once (default: one for each CPU)."`
	Child bool   `hidden:"" help:"Stop at the end of standard input."`
}

func (c *workerCommand) Run(ctx context.Context) error {
	token := os.Getenv(tokenVariable)
	if token == "" {
		return errors.New(tokenVariable + " is not set; give the driver and its workers the same one")
	}
	host, _, err := net.SplitHostPort(c.Listen)
	if err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
		return errors.New("--listen: give the host and port at which the others reach this worker, such as 127.0.0.1:0")
	}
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
		Join: []string{c.Join}, Token: token, Name: c.Name, Listen: c.Listen, Insecure: c.Insecure, Slots: c.Slots, NoCommands: true,
		Funcs: []harrier.Handler{wordCount.mapper, wordCount.reducer, groupBy.mapper, groupBy.reducer},
		Setup: func(context.Context, string) (any, func(), error) { return openStore(host, token) },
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
