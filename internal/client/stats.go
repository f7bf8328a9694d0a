package client

import (
	"context"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/wire"
)

// statsPatience keeps one silent scheduler from holding up a live view of the others.
const statsPatience = time.Second

// Stats sums the load and the last seconds of all the schedulers that answer.
func (c *Client) Stats(ctx context.Context, seconds int) (*stats.Report, error) {
	home, err := c.homeSession(ctx)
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
	ctx, cancel := context.WithTimeout(ctx, statsPatience)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, addr := range answered.reply.Ask {
		asking.Go(func() {
			s, err := c.sessionTo(ctx, addr)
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
