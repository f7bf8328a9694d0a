package daemon

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

var joinPauses = backoff.Doubling{First: 10 * time.Millisecond, Longest: time.Second}

// seedAnswers is what the members named by --join said.
type seedAnswers struct {
	gossip []string // where they gossip
	listed bool     // one of them is a scheduler that gossip lists
	self   bool     // one of them is this daemon
	err    error
}

// askSeeds asks every address of every seed, so that a user has to know only a listen address.
func (m *Member) askSeeds(ctx context.Context) (answers seedAnswers) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	note := func(hello *wire.Hello, err error) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err != nil:
			answers.err = errors.Join(answers.err, err)
		case hello.ID == m.Node.ID:
			answers.self = true
		default:
			answers.gossip = append(answers.gossip, hello.Gossip)
			answers.listed = answers.listed || slices.ContainsFunc(m.Gossip.Members(), func(other gossip.Member) bool {
				return other.ID == uint64(hello.ID) && other.Role == gossip.Scheduler
			})
		}
	}
	for _, seed := range m.cfg.Join {
		host, port, _ := net.SplitHostPort(seed) // Listen has checked it
		ips, err := net.DefaultResolver.LookupHost(ctx, host)
		if err != nil {
			note(nil, err)
		}
		with := m.Credentials()
		if with.TLS != nil {
			with.TLS = with.TLS.Clone()
			with.TLS.ServerName = host // the certificate may bear the name and not its addresses
		}
		for _, ip := range ips {
			asking.Go(func() { note(Visit(ctx, net.JoinHostPort(ip, port), with)) })
		}
	}
	asking.Wait()
	return answers
}

// seeds is where gossip may look for the cluster. Until the first Join is over, it would only repeat that.
func (m *Member) seeds(ctx context.Context) []string {
	if !m.joined.Load() {
		return nil
	}
	return m.askSeeds(ctx).gossip
}

// Visit asks a daemon who it is, and where it gossips.
func Visit(ctx context.Context, addr string, with link.Credentials) (*wire.Hello, error) {
	l, hello, err := link.Dial(ctx, addr, with, wire.Hello{Role: wire.Guest})
	if err == nil {
		l.Abort(net.ErrClosed)
	}
	return hello, err
}

// Join tries the seeds until the daemon is in. One that finds only itself among them is the first
// of its cluster, and gossip goes on trying the others.
func (m *Member) Join(ctx context.Context) error {
	if len(m.cfg.Join) == 0 {
		return nil
	}
	defer m.joined.Store(true)
	warned := false
	for pause := joinPauses.First; ; pause = joinPauses.After(pause) {
		answers := m.askSeeds(ctx)
		err := answers.err
		var refusal *job.Error
		switch {
		case answers.listed && m.joined.Load(): // only its link was lost, and it will dial again
			return nil
		case len(answers.gossip) > 0:
			err = m.Gossip.Join(answers.gossip...)
			if err == nil {
				return nil
			}
		case errors.As(err, &refusal):
			return refusal
		case answers.self:
			return nil
		}
		if pause == joinPauses.Longest && !warned {
			warned = true
			m.Node.Log.Warn("cannot join yet, and will go on trying", zap.Strings("join", m.cfg.Join), zap.Error(err))
		}
		if ended := Pause(ctx, pause); ended != nil {
			return errors.Join(ended, job.Errorf(job.Unavailable, "could not join the cluster: %v", err))
		}
	}
}

// Find says what the outcome of a Visit shows about the node that was at that address.
func Find(id proto.NodeID, hello *wire.Hello, err error) session.Finding {
	switch {
	case err == nil && hello.ID == id:
		return session.Present
	case err == nil, link.Gone(err):
		return session.Gone
	}
	return session.Unreachable
}

// Pause waits for some time, or returns the error of a context that ends first.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
