package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// headStart is how long an address may be silent before the next is tried beside it.
const headStart = 500 * time.Millisecond

// findHome tries the addresses in order, and settles with the first scheduler that answers and is not leaving.
func (c *Client) findHome(ctx context.Context, addrs []string) (*session, error) {
	type outcome struct {
		session *session
		err     error
	}
	var dialling sync.WaitGroup
	defer dialling.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	outcomes := make(chan outcome, len(addrs))
	var failures []error
	var refusal error
	var leaving []*session
	for pending := 0; pending > 0 || len(addrs) > 0; {
		var next <-chan time.Time
		if len(addrs) > 0 {
			addr := addrs[0]
			addrs, pending, next = addrs[1:], pending+1, time.After(headStart)
			dialling.Go(func() {
				s, err := c.sessionTo(ctx, addr)
				outcomes <- outcome{s, err}
			})
		}
		select {
		case <-next:
		case o := <-outcomes:
			switch pending--; {
			case o.err == nil && o.session.leaving.Load():
				leaving = append(leaving, o.session)
			case o.err == nil:
				return c.settle(o.session), nil
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case errors.Is(o.err, job.Unauthorized), errors.Is(o.err, job.Invalid), errors.Is(o.err, errClosed):
				refusal, addrs = cmp.Or(refusal, o.err), nil // an earlier address may only be slow
			default:
				failures = append(failures, o.err)
			}
		}
	}
	switch {
	case refusal != nil:
		return nil, refusal
	case len(leaving) == 0:
		return nil, job.Errorf(job.Unavailable, "no scheduler could be reached; check the address, or start one: %v", errors.Join(failures...))
	}
	for _, s := range leaving {
		s.leaving.Store(false) // all have refused, so each gets another turn
	}
	return c.settle(leaving[0]), nil
}
