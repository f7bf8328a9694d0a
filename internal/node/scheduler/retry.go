package scheduler

import (
	"math"
	"reflect"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// turnToLatest makes a request one about the latest retry of its job, if there is any.
func (o *owner) turnToLatest(m *wire.Retry) *job.Error {
	latest := o.store.LatestRetry(m.Job())
	if rec, _ := o.find(latest); rec == nil && latest != m.Job() {
		return job.Errorf(job.NotFound, "job %s was retried as job %s, which is no longer kept, so nobody knows what has succeeded since; "+
			"submit the tasks yourself", m.Job(), latest)
	}
	m.JobID = wire.JobID(latest)
	return nil
}

// retry submits what is left of a job, which is the latest in its chain, as a new one. The tasks are
// decoded and sorted outside the lock, since there may be millions.
func (o *owner) retry(now proto.Time, c call, rec *results.Record, m *wire.Retry) wire.Reply {
	j, status := rec.Job(), o.store.Status(now, rec)
	switch {
	case !m.DryRun && m.Nonce != "" && j.Spec.Nonce == m.Nonce: // it came again, and this job is what it began
		return &wire.JobStatus{Status: status}
	case !j.State.Ended():
		return failed(job.Errorf(job.Invalid, "%s has not ended; wait for it, or cancel it", nameInChain(&status)))
	}
	again := &wire.Submit{Spec: specToRetry(rec, m.Nonce), Unread: true, KeyIsFree: true}
	again.Spec.Audit = auditOfRetry(c.client.peer.Pass, j.Spec.Audit)
	setbacks, origin, number, site := j.Setbacks, j.Spec.Origin, uint64(j.ID), o.intake.siteToKeep(rec) // an ended job adds no setback
	o.node.Go(func() {
		left, err := setbacks.Remainder(origin != nil)
		if site != nil {
			keepAt(*site, &again.Spec, left.Tasks)
		}
		m.Changes.Apply(&again.Spec, left.Tasks)
		again.Spec.Origin, again.Tasks = origin.Next(number, left.Indexes), left.Tasks
		sub := submission{Submit: again, call: c, shared: takeOutShared(&again.Spec), retrying: &retrying{of: status.ID}}
		sub.retrying.again = func(now proto.Time) {
			switch {
			case o.node.Closed():
			case o.store.LatestRetry(status.ID) != status.ID, o.cluster.phase == leaving, !o.sleep.isAwake(): // something came in between
				c.dropLoad()
				c.answer(o.onRequest(now, c, m))
			case err != nil:
				c.answer(failed(job.Errorf(err.Code, "job %s: %v", status.ID, err)))
			case len(left.Tasks) == 0:
				c.answer(failed(job.Errorf(job.Invalid, "%s has no failed task to retry: its state is %v", nameInChain(&status), status.State)))
			case m.DryRun:
				c.answer(&wire.RetryPlan{Plan: job.RetryPlan{Job: status.ID, Tasks: len(left.Tasks), Skipped: left.Skipped}})
			default:
				c.answer(o.intake.take(now, sub))
			}
		}
		o.node.Step(sub.retrying.again)
	})
	return nil
}

// nameInChain explains why the answer is about another job than the one that was asked for.
func nameInChain(latest *job.Status) string {
	if latest.FirstJob == "" {
		return "job " + latest.ID
	}
	return "job " + latest.ID + ", the latest retry of job " + latest.FirstJob + ","
}

// retrying is what makes a submission a retry.
type retrying struct {
	of    string           // the job whose tasks it takes up, and which has their files
	again func(proto.Time) // takes it up, also after its blobs are gathered
}

// jobID is empty for a submission that is no retry.
func (r *retrying) jobID() string {
	if r == nil {
		return ""
	}
	return r.of
}

// specToRetry has what is left of the job's budget, and a nonce in place of its key.
func specToRetry(rec *results.Record, nonce string) job.Spec {
	spec := rec.Spec()
	spec.Key, spec.Fingerprint, spec.FirstID, spec.Nonce = "", "", "", nonce
	spec.SetTimes(spec.Times().Again())
	if qos := spec.QoS; qos != nil && qos.Budget > 0 {
		spec.QoS = new(*qos)
		spec.QoS.Budget = max(qos.Budget-rec.Standing().Spent, math.SmallestNonzeroFloat64) // zero would lift it
	}
	return spec
}

// siteToKeep is where a job kept together, since its tasks may have left files there. A job that
// has had no success may start afresh if that site has gone.
func (in *intake) siteToKeep(rec *results.Record) *job.Constraint {
	at, label := rec.Standing(), rec.Job().Spec.Together.Label
	if !at.Sited {
		return nil
	}
	keep := rec.Job().Counts.Succeeded > 0
	for _, p := range in.node.Links.All() {
		value, has := p.Hello.Worker.Label(label)
		keep = keep || p.Hello.Role == wire.Worker && has && value == at.Site
	}
	if !keep {
		return nil
	}
	return &job.Constraint{Label: label, Values: []string{at.Site}}
}

// keepAt makes every task require a site, or prefer it if keeping together was only a wish.
func keepAt(site job.Constraint, spec *job.Spec, tasks []job.Task) {
	if spec.Together.Soft {
		if len(spec.Prefer) == 0 {
			spec.Together, spec.Prefer = job.Affinity{}, []job.Constraint{site}
		}
		return
	}
	withSite := func(all []job.Constraint) []job.Constraint {
		if slices.ContainsFunc(all, func(c job.Constraint) bool { return reflect.DeepEqual(c, site) }) {
			return all // from an earlier retry
		}
		return append(slices.Clip(all), site)
	}
	spec.Require = withSite(spec.Require)
	for i := range tasks {
		if o := tasks[i].Overrides; o != nil && o.Require != nil {
			o.Require = withSite(o.Require)
		}
	}
}
