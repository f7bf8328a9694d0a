package node

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// seedAnswers is what the members named by --join said.
type seedAnswers struct {
	gossip []string // where they gossip
	self   bool     // one of them is this daemon
	err    error
}

// askSeeds asks every address of every seed, so that a user has to know only a listen address.
func (d *daemon) askSeeds(ctx context.Context) (answers seedAnswers) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	note := func(hello *wire.Hello, err error) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err != nil:
			answers.err = errors.Join(answers.err, err)
		case hello.ID == d.id:
			answers.self = true
		default:
			answers.gossip = append(answers.gossip, hello.Gossip)
		}
	}
	for _, seed := range d.cfg.Join {
		host, port, _ := net.SplitHostPort(seed) // listen has checked it
		ips, err := net.DefaultResolver.LookupHost(ctx, host)
		if err != nil {
			note(nil, err)
		}
		with := d.cfg.credentials()
		if with.TLS != nil {
			with.TLS = with.TLS.Clone()
			with.TLS.ServerName = host // the certificate may bear the name and not its addresses
		}
		for _, ip := range ips {
			asking.Go(func() { note(visit(ctx, net.JoinHostPort(ip, port), with)) })
		}
	}
	asking.Wait()
	return answers
}

// visit asks a daemon who it is, and where it gossips.
func visit(ctx context.Context, addr string, with link.Credentials) (*wire.Hello, error) {
	l, hello, err := link.Dial(ctx, addr, with, wire.Hello{Role: wire.Guest})
	if err == nil {
		l.Abort(net.ErrClosed)
	}
	return hello, err
}

// join tries the seeds until the daemon is in. One that finds only itself among them is the first
// of its cluster, and gossip goes on trying the others.
func (d *daemon) join(ctx context.Context) error {
	if len(d.cfg.Join) == 0 {
		return nil
	}
	const longestPause = time.Second
	warned := false
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		answers := d.askSeeds(ctx)
		err := answers.err
		var refusal *job.Error
		switch {
		case len(answers.gossip) > 0:
			if err = d.gossip.Load().Join(answers.gossip...); err == nil {
				return nil
			}
		case errors.As(err, &refusal):
			return refusal
		case answers.self:
			return nil
		}
		if pause == longestPause && !warned {
			warned = true
			d.log.Warn("cannot join yet, and will go on trying", zap.Strings("join", d.cfg.Join), zap.Error(err))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), job.Errorf(job.Unavailable, "could not join the cluster: %v", err))
		}
	}
}
