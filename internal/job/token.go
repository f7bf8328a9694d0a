package job

import (
	"cmp"
	"fmt"
	"time"
)

//msgp:vartuple Token Audit

// ByCluster stands for the cluster's own token where a job says who submitted or cancelled it. The id of any other ends in hex digits.
const ByCluster = "cluster"

// Token describes a tenant's token, without its secret.
type Token struct {
	ID         string
	Tenant     string
	ReadOnly   bool
	NoCommands bool
	Created    time.Time
	Revoked    time.Time // zero while it holds
}

// Audit is who has acted on a job. It is never changed in place, and its methods also work on nil.
type Audit struct {
	SubmittedBy string // the id of a tenant's token, or empty for the cluster's
	CancelledBy string // the last to cancel the job or one of its tasks
	// ActsAs is the token whose rights its tasks have. It is the submitter, unless the cluster's token has retried a tenant's job.
	ActsAs     string
	NoCommands bool
}

// Confined reports whether the job has only the rights of a tenant's token.
func (a *Audit) Confined() bool { return a != nil && a.ActsAs != "" }

// BarsCommands reports whether the job may only call functions.
func (a *Audit) BarsCommands() bool { return a != nil && a.NoCommands }

// WithCanceller is the audit after a cancel.
func (a *Audit) WithCanceller(by string) *Audit {
	next := *cmp.Or(a, &Audit{})
	next.CancelledBy = by
	return &next
}

// Describe puts it into a status that has its counts. A cancel that has met no task does not count.
func (a *Audit) Describe(s *Status) {
	if a == nil {
		return
	}
	if s.SubmittedBy = a.SubmittedBy; s.Counts.Cancelled > 0 {
		s.CancelledBy = a.CancelledBy
	}
}

// Submitter is the id of the token that has submitted the job, or ByCluster.
func (s *Status) Submitter() string { return cmp.Or(s.SubmittedBy, ByCluster) }

// TenantName is the job's tenant, also if it names none.
func (s *Spec) TenantName() string { return cmp.Or(s.Tenant, DefaultTenant) }

// WhyBarred explains why a job that is barred from commands cannot have the task.
func (t *Task) WhyBarred() string {
	if t.Command != nil {
		return "it is a command, and the job's token was created with --no-commands; call a function, or use another token"
	}
	return fmt.Sprintf("the executor %.100q may run any code, and the job's token was created with --no-commands; "+
		"use another token, or if that executor runs only its own code, start its workers with --safe-executor", t.Func)
}
