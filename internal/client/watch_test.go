package client

import (
	"context"
	"errors"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

func TestWatchFailsOnAReplyOfTheWrongKind(t *testing.T) {
	near, far := link.Pipe()
	c, scheduler := Over(link.New(near), 0, nil, link.Credentials{}), link.New(far)
	defer c.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_ = scheduler.Serve(link.Watch{}, func(messages []wire.Message) {
			request, ok := messages[0].(*wire.WatchWorkers)
			if ok && request.Ref == 1 {
				scheduler.Post(&wire.Done{Ref: request.Ref})
			} else {
				cancel() // it would ask again for ever
			}
		})
	}()
	if err := c.WatchWorkers(ctx, func(job.WorkerChange) bool { return true }); !errors.Is(err, job.Unavailable) {
		t.Errorf("the watch ended with %v", err)
	}
}
