package client

import (
	"context"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// CreateToken makes a tenant's token. The answer has the only copy of its secret.
func (c *Client) CreateToken(ctx context.Context, r wire.CreateToken) (wire.TokenChanged, error) {
	return replyOf[wire.TokenChanged](c.askHome(ctx, &r))
}

// RevokeToken ends a tenant's token, and the links and streams that were opened with it.
func (c *Client) RevokeToken(ctx context.Context, id string) (wire.TokenChanged, error) {
	return replyOf[wire.TokenChanged](c.askHome(ctx, &wire.RevokeToken{ID: id}))
}

// Tokens lists the tenants' tokens, also those that were revoked.
func (c *Client) Tokens(ctx context.Context) ([]job.Token, error) {
	reply, err := replyOf[wire.TokenList](c.askHome(ctx, &wire.ListTokens{}))
	return reply.Tokens, err
}
