package client

import (
	"context"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// call is a request, and for some the results that follow it. Its conn's lock guards it.
type call struct {
	conn    *conn
	ref     wire.Ref
	follows bool // results come after the reply
	watches bool // the scheduler may keep it waiting for ever
	asleep  bool // its caller waits, and has yet to be woken
	reader  *Job // takes the output and the memos, if any
	changed chan struct{}

	reply   wire.Reply
	results []*wire.Results
	first   [1]*wire.Results // most calls get no more
	err     *job.Error
}

// referral is the address of the scheduler to which the reply refers the request, if it does.
func (c *call) referral() string {
	if to, ok := c.reply.(*wire.Referral); ok {
		return to.Addr
	}
	return ""
}

// await returns nil once done, which is called under the lock, has reported true.
func (c *call) await(ctx context.Context, done func() bool) error {
	s := c.conn
	s.mu.Lock()
	defer s.mu.Unlock()
	for !done() {
		if c.err != nil {
			return c.err
		}
		if err := c.sleep(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sleep lets go of the lock until the call may have changed.
func (c *call) sleep(ctx context.Context) (err error) {
	c.asleep = true
	c.conn.mu.Unlock()
	select {
	case <-c.changed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	c.conn.mu.Lock()
	if !c.asleep {
		c.conn.crowd.noteRunning()
	}
	c.asleep = false
	return err
}

// signal needs the lock.
func (c *call) signal() {
	if !c.asleep {
		return
	}
	c.asleep = false
	c.conn.crowd.noteWoken()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// fail ends a call with an error of the job's, after the results that have come.
func (c *call) fail(err *job.Error) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	c.err = err
	c.signal()
}

// failure is why the call gets nothing more, unless it has simply ended.
func (c *call) failure() error {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if c.err == nil {
		return nil
	}
	return c.err
}

// open reports whether the scheduler has more to send.
func (c *call) open() bool {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	return c.conn.calls[c.ref] == c
}

var errReleased = job.Errorf(job.Invalid, "this reading of the job's results was released")

func (c *call) release() {
	s := c.conn
	s.mu.Lock()
	open := s.calls[c.ref] == c
	if open && c.reply == nil && !c.watches {
		s.crowd.unanswered--
	}
	delete(s.calls, c.ref)
	c.results, c.first, c.err = nil, [1]*wire.Results{}, errReleased
	c.signal()
	s.mu.Unlock()
	if open && (c.follows || c.watches) {
		s.link.Post(&wire.Release{Ref: c.ref})
	}
}
