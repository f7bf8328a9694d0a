package scheduler

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// This file holds a link that has a tenant's token to that tenant's jobs.

// fromTenant is fromClient for such a link. A message that has no reply is refused in silence.
func (o *owner) fromTenant(now proto.Time, c *clientLink, m wire.Message) {
	refusal := c.peer.Pass.Permit(access.OfMessage(m))
	if refusal == nil {
		refusal = o.confine(c, m)
	}
	if refusal == nil {
		o.fromClient(now, c, m)
	} else if request, ok := m.(wire.Request); ok {
		_, _ = c.parts.join(request.Number(), nil)
		call{c, request.Number()}.answer(failed(refusal))
	}
}

var errNotTheTenants = job.Errorf(job.Forbidden, "it is about no job of the token's tenant")

// confine checks and completes what the rule of a message allows. A JobRequest is left to findFor, since its job may be in an archive.
func (o *owner) confine(c *clientLink, m wire.Message) *job.Error {
	pass := c.peer.Pass
	switch m := m.(type) {
	case *wire.Submit:
		return stamp(pass, &m.Spec)
	case *wire.Move:
		if refusal := o.checkPast(pass, m); refusal != nil {
			return refusal
		}
		return stamp(pass, &m.Spec)
	case *wire.Retry:
		if !m.DryRun {
			return pass.Permit(access.Write)
		}
	case *wire.Follow:
		if pass.ReadOnly { // or else the job might be forgotten as read, or be tied to this link
			m.Looking, m.Movable = true, false
		}
	case *wire.ListJobs:
		named := m.Filter.Tenant
		m.Filter.Tenant = pass.Tenant
		return pass.PermitTenant(named)
	case *wire.Seal:
		return o.checkOwnJob(c, m.Job)
	case *wire.Received:
		return o.checkOwnJob(c, m.Job)
	case *wire.ChunkAck:
		if !c.reader.TakeAck(m) {
			return errNotTheTenants
		}
	}
	return nil
}

func (o *owner) checkOwnJob(c *clientLink, id string) *job.Error {
	if rec, _ := o.findFor(c, id); rec == nil {
		return errNotTheTenants
	}
	return nil
}

// stamp makes a job the token's, and takes out what only a scheduler may set.
func stamp(pass *access.Pass, spec *job.Spec) *job.Error {
	if refusal := pass.PermitTenant(spec.Tenant); refusal != nil {
		return job.Errorf(refusal.Code, "job: %v", refusal)
	}
	if pass.Tenant != job.DefaultTenant {
		spec.Tenant = pass.Tenant
	}
	spec.Audit, spec.Origin = pass.Audit(), nil
	return nil
}

// checkPast wants proof of all that a moving job claims. Its former selves are stopped, and the blobs that it has made are read, on any worker.
func (o *owner) checkPast(pass *access.Pass, m *wire.Move) *job.Error {
	key := access.Key(o.outputs.member.Credentials().Token)
	proven := len(m.Past.Former) <= job.MaxFormer && len(m.Proofs) <= job.MaxFormer
	for i := 0; proven && i < len(m.Past.Former); i++ {
		right := key.ProofOfJob(pass.Tenant, m.Past.Former[i])
		proven = slices.ContainsFunc(m.Proofs, func(proof string) bool { return access.Same(proof, right) })
	}
	for i := 0; proven && i < len(m.Past.Products); i++ {
		p := &m.Past.Products[i]
		proven = access.Same(p.Made.Proof, key.ProofOfMade(pass.Tenant, &p.Made, &p.Task))
	}
	if !proven {
		return job.Errorf(job.Forbidden, "job: it cannot move, since its past is not that of a job of the tenant %s; submit it again", pass.Tenant)
	}
	return nil
}

// accepted gives a tenant's client the proof that it would need to move the job.
func (in *intake) accepted(sub submission, rec *results.Record) *wire.Accepted {
	reply := &wire.Accepted{Ref: sub.Ref, Job: in.store.ID(rec)}
	if peer := sub.call.client.peer; sub.Movable && peer.Pass != nil {
		reply.Proof = access.Key(in.blobs.outputs.member.Credentials().Token).ProofOfJob(peer.Pass.Tenant, reply.Job)
	}
	return reply
}

// auditOfRetry names the token that retries. A tenant's tasks gain no rights by that, even from the cluster's token.
func auditOfRetry(pass *access.Pass, before *job.Audit) *job.Audit {
	switch {
	case pass != nil:
		return &job.Audit{SubmittedBy: pass.ID, ActsAs: pass.ID, NoCommands: pass.NoCommands || before.BarsCommands()}
	case before.Confined():
		return &job.Audit{ActsAs: before.ActsAs, NoCommands: before.NoCommands}
	}
	return nil
}

// checkAdder lets a tenant's token add only to its own jobs, since tasks have the rights of their job.
func checkAdder(pass *access.Pass, spec *job.Spec) *job.Error {
	if pass != nil && (spec.Audit == nil || spec.Audit.ActsAs != pass.ID) {
		return job.Errorf(job.Forbidden, "job: another token has opened it, so %s cannot add to it; open a job of your own", pass.ID)
	}
	return nil
}

// checkFunctions refuses the tasks that would run code, if their job is barred from that.
// Workers check again, since one that serves a function from an executor may join later.
func (in *intake) checkFunctions(spec *job.Spec, first int, tasks []job.Task) *job.Error {
	if !spec.Audit.BarsCommands() {
		return nil
	}
	var executors []string
	for _, p := range in.node.Links.All() {
		for _, name := range p.Hello.Worker.RunCode {
			if !slices.Contains(executors, name) {
				executors = append(executors, name)
			}
		}
	}
	for i := range tasks {
		if t := &tasks[i]; t.Command != nil || slices.Contains(executors, t.Func) {
			return job.Errorf(job.Forbidden, "job: tasks[%d]: %s", first+i, t.WhyBarred())
		}
	}
	return nil
}
