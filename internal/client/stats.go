package client

import (
	"context"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/wire"
)

// statsTimeout keeps one silent scheduler from holding up a live view of the others.
const statsTimeout = time.Second

// Stats sums the load and the last seconds of all the schedulers that answer.
func (c *Client) Stats(ctx context.Context, seconds int) (*stats.Report, error) {
	home, err := replyOf[wire.Stats](c.askHome(ctx, &wire.GetStats{Seconds: seconds}))
	if err != nil {
		return nil, err
	}
	sum := &home.Report
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, addr := range home.Others {
		asking.Go(func() {
			s, err := c.connTo(ctx, addr)
			if err != nil {
				return
			}
			other, err := replyOf[wire.Stats](s.ask(ctx, &wire.GetStats{Seconds: seconds}, nil))
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				sum.Add(&other.Report)
			}
		})
	}
	asking.Wait()
	return sum, nil
}
