package node

import (
	"math"
	"reflect"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// retry submits what failed in a job as a new one. The request's Cursor makes it safe to repeat.
// The tasks are decoded and sorted outside the lock, since there may be millions.
func (s *Scheduler) retry(c *session, r *wire.Request, rec *record) *wire.Reply {
	j := rec.job
	if !j.State.Ended() {
		return &wire.Reply{Error: job.Errorf(job.Invalid, "job %s has not ended; wait for it, or cancel it", r.Job)}
	}
	setbacks, state, spec, site := j.Setbacks, j.State, rec.spec(), s.siteToKeep(rec) // an ended job adds no setback
	spec.Key, spec.Fingerprint, spec.Nonce = "", "", r.Cursor
	if qos := spec.QoS; qos != nil && qos.Budget > 0 {
		spec.QoS = new(*qos)
		spec.QoS.Budget = max(qos.Budget-rec.standing().spent, math.SmallestNonzeroFloat64) // zero would lift it
	}
	id, again := r.Job, &wire.Request{Ref: r.Ref, Spec: &spec, Unread: true, Here: true}
	s.background.Go(func() {
		tasks, err := setbacks.Retry()
		if site != nil {
			keepAt(*site, &spec, tasks)
		}
		s.step(func(now proto.Time) {
			answer := &wire.Reply{}
			switch {
			case s.closed:
				return
			case err != nil:
				answer.Error = job.Errorf(err.Code, "job %s: %v", id, err)
			case len(tasks) == 0:
				answer.Error = job.Errorf(job.Invalid, "job %s has no failed task to retry: its state is %v", id, state)
			default:
				again.Tasks = tasks
				answer = s.submit(now, c, again)
				if started, _ := s.find(answer.Job); started != nil {
					answer.Jobs = []job.Status{s.status(now, started)}
				}
			}
			answer.Ref = again.Ref
			s.send(c.peer, answer)
		})
	})
	return nil
}

// siteToKeep is where a job kept together, since its tasks may have left files there. A job that
// has had no success may start afresh if that site has gone.
func (s *Scheduler) siteToKeep(rec *record) *job.Constraint {
	at, label := rec.standing(), rec.job.Spec.Together.Label
	if !at.sited {
		return nil
	}
	keep := rec.job.Counts.Succeeded > 0
	for _, p := range s.peers.All() {
		value, has := p.hello.Worker.Label(label)
		keep = keep || p.hello.Role == wire.Worker && has && value == at.site
	}
	if !keep {
		return nil
	}
	return &job.Constraint{Label: label, Values: []string{at.site}}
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
