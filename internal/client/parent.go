package client

import (
	"context"

	"github.com/harrier-sched/harrier/internal/nest"
)

// parent is the task for which a call is made, or nil. A cluster inside a task's process has slots of its own.
func (c *Client) parent(ctx context.Context) nest.Parent {
	if p := nest.FromContext(ctx); p != nil || !c.remote() {
		return p
	}
	return nest.FromEnvironment(ctx)
}

// LendSlot says that the caller waits for a job until done is called, once. If it is a task, its slot is lent meanwhile.
func (c *Client) LendSlot(ctx context.Context) (done func()) {
	if p := c.parent(ctx); p != nil {
		return p.Wait()
	}
	return func() {}
}
