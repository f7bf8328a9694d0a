package access

import (
	"context"

	"github.com/harrier-sched/harrier/internal/job"
)

// Pass is a tenant's token at a scheduler that has accepted it. A nil Pass stands for the cluster's own token.
type Pass struct {
	job.Token
	Life   context.Context // ends when the token is revoked
	revoke context.CancelFunc
	audit  *job.Audit
}

func newPass(t job.Token) *Pass {
	p := &Pass{Token: t, audit: &job.Audit{SubmittedBy: t.ID, ActsAs: t.ID, NoCommands: t.NoCommands}}
	p.Life, p.revoke = context.WithCancel(context.Background())
	return p
}

// Permit is nil if the token may do what has a level.
func (p *Pass) Permit(level Level) *job.Error {
	switch {
	case p == nil:
		return nil
	case p.Life.Err() != nil:
		return errRevoked(p.ID)
	case level < Write:
		return job.Errorf(job.Forbidden, "only the cluster's own token may do that, and %s is a token of the tenant %s", p.ID, p.Tenant)
	case level == Write && p.ReadOnly:
		return job.Errorf(job.Forbidden, "the token %s is read only; use one that was created without --read-only", p.ID)
	}
	return nil
}

// Reaches reports whether a job is one that the token may see.
func (p *Pass) Reaches(spec *job.Spec) bool { return p == nil || spec.TenantName() == p.Tenant }

// PermitTenant is nil unless a tenant is named, and is not the token's.
func (p *Pass) PermitTenant(name string) *job.Error {
	if name != "" && name != p.Tenant {
		return job.Errorf(job.Forbidden, "tenant: the token %s is for the tenant %s, and not for %.100q; leave the tenant out", p.ID, p.Tenant, name)
	}
	return nil
}

// By names the token in a job's audit.
func (p *Pass) By() string {
	if p == nil {
		return job.ByCluster
	}
	return p.ID
}

// Audit is that of a job which the token submits.
func (p *Pass) Audit() *job.Audit {
	if p == nil {
		return nil
	}
	return p.audit
}

func errRevoked(id string) *job.Error {
	return job.Errorf(job.Unauthorized, "the token %s has been revoked; ask the cluster's operator for another", id)
}
