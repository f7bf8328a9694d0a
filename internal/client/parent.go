package client

import (
	"cmp"
	"context"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
)

// parent is the task for which a call is made, or nil. A cluster inside a task's process has slots of its own.
func (c *Client) parent(ctx context.Context) nest.Parent {
	if p := nest.FromContext(ctx); p != nil || !c.inTask {
		return p
	}
	return nest.FromEnvironment(ctx)
}

// inherit leaves what the job says itself. It does not take the default yield of an opportunistic job, which it has not agreed to.
func (c *Client) inherit(spec *job.Spec, h nest.Heritage) {
	spec.Depth, spec.Tenant = max(spec.Depth, h.Depth), cmp.Or(spec.Tenant, h.Tenant)
	// A scheduler sets that itself for a tenant's token, and in another cluster it would mean nothing.
	if h.Audit.Confined() && access.Key(c.cfg.Token).TaskToken(h.Audit.ActsAs) == h.Token {
		spec.Audit = h.Audit
	}
	if h.Opportunistic && !spec.Opportunistic && spec.Yield != job.YieldNever {
		spec.Opportunistic, spec.Yield = true, cmp.Or(spec.Yield, job.YieldShare)
	}
}

// LendSlot says that the caller waits for a job until done is called, once. If it is a task, its slot is lent meanwhile.
func (c *Client) LendSlot(ctx context.Context) (done func()) {
	if p := c.parent(ctx); p != nil {
		return p.Wait()
	}
	return func() {}
}
