package client

import (
	"context"

	"github.com/harrier-sched/harrier/internal/wire"
)

// Config is the cluster's settings, as the home scheduler has them.
func (c *Client) Config(ctx context.Context) (wire.Config, error) {
	return replyOf[wire.Config](c.askHome(ctx, &wire.GetConfig{}))
}

// SetConfig changes all of some settings or none, and returns once every scheduler that answers has them.
func (c *Client) SetConfig(ctx context.Context, r wire.SetConfig) (wire.Config, error) {
	return replyOf[wire.Config](c.askHome(ctx, &r))
}

// Reconcile brings amendments of the charter to the scheduler at an address. That is rare, so the link does not stay.
func (c *Client) Reconcile(ctx context.Context, addr string, r wire.Reconcile) (wire.Reconciled, error) {
	once := newClient(c.cfg)
	defer once.Close()
	answered, _, err := once.askAt(ctx, addr, &r, nil)
	return replyOf[wire.Reconciled](answered, err)
}
