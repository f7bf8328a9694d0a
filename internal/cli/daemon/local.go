package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/token"
)

const (
	// cardVariable gives tasks the path of the cluster's card. python/harrier/_enclosing.py reads it.
	cardVariable  = "HARRIER_LOCAL_CLUSTER"
	parentLookGap = 250 * time.Millisecond
)

// card tells the parent of a local cluster, and its tasks, how to reach it.
type card struct {
	Addr  string `json:"addr"`
	Token string `json:"token"`
	Page  string `json:"page"`
	Slots int    `json:"slots"`
	File  string `json:"file"` // for the parent to remove, should this process be killed
}

// runLocal is the cluster behind Python's LocalCluster. It makes up its token, prints its card
// once it is ready, and stops without a drain at a signal or when its parent has gone.
func (c *Dev) runLocal(p *command.Process) error {
	ctx, stop := context.WithCancel(p.Stop)
	defer stop()
	watchParent(ctx, p.Stdin, stop)
	tied := *p
	tied.Stop, tied.StopNow, c.DrainTimeout = ctx, ctx, 0

	file, err := os.CreateTemp("", "harrier-local-*.json") // mode 0600
	if err != nil {
		return fmt.Errorf("no temporary file can be made (%w); set TMPDIR to a folder that may be written", err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	// A process listing shows only the variables that a program was started with, and tasks do not get the token's.
	secret := token.New()
	if err := errors.Join(os.Setenv(token.Variable, secret), os.Setenv(cardVariable, file.Name())); err != nil {
		return err
	}
	if c.Slots == 0 {
		c.Slots = max(1, hardware.CPUs()/max(1, c.Workers))
	}
	return c.run(&tied, func(addr, pageToken string) error {
		return json.NewEncoder(io.MultiWriter(file, p.Stdout)).Encode(card{
			Addr: addr, Token: secret, Page: c.pageLink(addr, pageToken), Slots: c.Slots, File: file.Name(),
		})
	})
}

// forgetLocalCluster is for a daemon that a local cluster's task may have started. Its own tasks are not of that cluster.
func forgetLocalCluster() { _ = os.Unsetenv(cardVariable) }

// watchParent calls gone when the parent has ended, or has become another program. The end of its
// pipe says so at once, unless a child that it forked holds the pipe too. Pdeathsig would not do:
// it follows the thread that started this process, and macOS lacks it.
func watchParent(ctx context.Context, pipe io.Reader, gone func()) {
	parent := os.Getppid()
	go func() {
		_, _ = io.Copy(io.Discard, pipe)
		gone()
	}()
	go func() {
		for os.Getppid() == parent {
			select {
			case <-ctx.Done():
				return
			case <-time.After(parentLookGap):
			}
		}
		gone()
	}()
}
