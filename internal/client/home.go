package client

import (
	"context"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/session"
)

// atHome persists with the home scheduler, whichever that is by then.
func (c *Client) atHome(ctx context.Context, waitForRoom bool, try func(*conn) error) error {
	return c.atHomeAwaiting(ctx, waitForRoom, func() bool { return false }, try)
}

// atHomeAwaiting has no time limit while the home or some other scheduler is expected back.
func (c *Client) atHomeAwaiting(ctx context.Context, waitForRoom bool, expected func() bool, try func(*conn) error) error {
	var timeout time.Duration
	if c.remote() {
		timeout = session.FailoverTimeout
	}
	restarting := func() bool { return c.lastHome().mayRestart() || expected() }
	return persist(ctx, session.Persist(timeout, waitForRoom), restarting, func() error {
		home, err := c.homeConn(ctx)
		if err != nil {
			return err
		}
		return try(home)
	})
}

// homeConn is the link that new jobs go to. If that has closed, or its scheduler is leaving, it finds another.
func (c *Client) homeConn(ctx context.Context) (*conn, error) {
	home := c.lastHome()
	if home == nil {
		return c.findHome(ctx, c.cfg.Addrs)
	}
	if err := home.failure(); err == nil && !home.leaving.Load() || !c.remote() {
		return home, err
	}
	return c.findHome(ctx, home.alternatives(c.cfg.Addrs))
}

// findHome carries out a search.
func (c *Client) findHome(ctx context.Context, addrs []string) (*conn, error) {
	type outcome struct {
		conn *conn
		err  error
	}
	var dialling sync.WaitGroup
	defer dialling.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	search, outcomes := session.NewSearch[*conn](addrs), make(chan outcome, len(addrs))
	for !search.Exhausted() {
		var headStart <-chan time.Time
		addr, ok := search.Next()
		if ok {
			headStart = time.After(session.HeadStart)
			dialling.Go(func() {
				s, err := c.connTo(ctx, addr)
				outcomes <- outcome{s, err}
			})
		}
		select {
		case <-headStart:
		case o := <-outcomes:
			switch {
			case o.err == nil && o.conn.leaving.Load():
				search.Leaving(o.conn)
			case o.err == nil:
				return c.setHome(o.conn), nil
			case ctx.Err() != nil:
				return nil, ctx.Err()
			default:
				search.Failed(o.err)
			}
		}
	}
	leaving, err := search.LastResort()
	if err != nil {
		return nil, err
	}
	for _, s := range leaving {
		s.leaving.Store(false)
	}
	return c.setHome(leaving[0]), nil
}

func (c *Client) lastHome() *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.home
}

func (c *Client) setHome(home *conn) *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.home = home
	return home
}
