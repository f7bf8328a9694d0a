package client

import (
	"context"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/wire"
)

// statsTimeout keeps one silent scheduler from holding up a live view of the others.
const statsTimeout = time.Second

// Stats sums the load and the last seconds of all the schedulers that answer.
func (c *Client) Stats(ctx context.Context, seconds int) (*stats.Report, error) {
	home, err := c.homeConn(ctx)
	if err != nil {
		return nil, err
	}
	request := wire.Request{Op: wire.Stats, Limit: seconds}
	answered, err := home.ask(ctx, new(request), nil)
	if err != nil {
		return nil, err
	}
	sum := answered.reply.Stats
	if sum == nil {
		return nil, job.Errorf(job.Unavailable, "the scheduler's reply has no figures in it")
	}
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, addr := range answered.reply.Ask {
		asking.Go(func() {
			s, err := c.connTo(ctx, addr)
			if err != nil {
				return
			}
			if other, err := s.ask(ctx, new(request), nil); err == nil && other.reply.Stats != nil {
				mu.Lock()
				defer mu.Unlock()
				sum.Add(other.reply.Stats)
			}
		})
	}
	asking.Wait()
	return sum, nil
}
