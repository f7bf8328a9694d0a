package bridge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	dialTimeout = 30 * time.Second
	// retryPause comes before another try at what may pass by itself.
	retryPause = 100 * time.Millisecond
)

// cluster dials when it is first needed, and again after that has failed.
type cluster struct {
	*settings
	mu     sync.Mutex
	client *client.Client
}

func (c *cluster) connect(ctx context.Context) (*client.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return c.client, nil
	}
	secure, err := certs.LoadClient(c.TLSDir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for giveUp := time.Now().Add(session.FailoverTimeout); ; pause(ctx) {
		c.client, err = client.Dial(ctx, client.Config{Addrs: c.Addrs, Token: c.Token, TLS: secure})
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, job.Errorf(job.Unavailable, "no answer from %s in %v; check addr", strings.Join(c.Addrs, ", "), dialTimeout)
		}
		if !session.Unavailable(err) || time.Now().After(giveUp) {
			return c.client, err
		}
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(retryPause):
	}
}

func (c *cluster) close() {
	if c.client != nil {
		_ = c.client.Close()
	}
}

// open starts a job with no tasks.
func (c *cluster) open(ctx context.Context, opts client.Options) (*client.OpenJob, error) {
	spec, _, err := httpapi.ParseJob(c.Job)
	if err != nil {
		return nil, err
	}
	if c.Actor {
		spec.Lease, spec.AtMostOnce = &job.Lease{Slots: 1, Func: c.Func}, true
	}
	if spec.Replicas > 1 { // only one attempt at a time can be listened to
		opts.OnOutput = nil
	}
	link, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return link.OpenGrowing(ctx, spec, opts)
}

// slots counts those of the workers that have the function.
func (c *cluster) slots(ctx context.Context) (slots int, _ error) {
	link, err := c.connect(ctx)
	if err != nil {
		return 0, err
	}
	workers, err := link.Workers(ctx)
	for i := range workers {
		if w := &workers[i]; !w.Draining && slices.Contains(w.Funcs, c.Func) {
			slots += w.Slots
		}
	}
	return slots, err
}
