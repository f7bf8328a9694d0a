package client

import (
	"context"
	"errors"
	"sync"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Provide tells every scheduler which workers an allocator could start, and gathers the tasks that wait for such workers.
// Partial says that some scheduler has not answered.
func (c *Client) Provide(ctx context.Context, p *proto.Provider) (waiting []proto.Unserved, partial bool, _ error) {
	home, err := replyOf[wire.Provided](c.askHome(ctx, &wire.Provide{Provider: *p}))
	if err != nil {
		return nil, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	answers, failures := make([]wire.Provided, len(home.Others)), make([]error, len(home.Others))
	var asking sync.WaitGroup
	for i, addr := range home.Others {
		asking.Go(func() {
			s, err := c.connTo(ctx, addr)
			if err == nil {
				answers[i], err = replyOf[wire.Provided](s.ask(ctx, &wire.Provide{Provider: *p}, nil))
			}
			failures[i] = err
		})
	}
	asking.Wait()
	for _, answer := range append(answers, home) {
		waiting = append(waiting, answer.Waiting...)
	}
	return waiting, errors.Join(failures...) != nil, nil
}
