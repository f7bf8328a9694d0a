package owner

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// A worker that lacks a program fails fast, claims again, and so would swallow a job. So the job sets it aside.

const maxAside = 16

// asidePauses is after how long workers get another chance, since the fault may have been the task's.
// One that then cannot start a task again stays out.
var asidePauses = backoff.Doubling{First: 5 * time.Second, Longest: 5 * time.Minute}

// standing is what a job knows of a worker.
type standing uint8

const (
	proven standing = iota + 1 // a task has succeeded there
	unable                     // a task could not start there, and none has succeeded
)

// aside is a job's record of its workers. Jobs of functions with no retries have no use for one.
type aside struct {
	standing map[proto.NodeID]standing
	out      map[proto.NodeID]bool // set aside; true if for good
	pause    time.Duration
	until    proto.Time
}

func newAside() *aside {
	return &aside{standing: map[proto.NodeID]standing{}, out: map[proto.NodeID]bool{}, pause: asidePauses.First, until: proto.Never}
}

// workers is those that are set aside, in order.
func (a *aside) workers() []proto.NodeID {
	if a == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(a.out))
}

func (a *aside) reconsiderAt() proto.Time {
	if a == nil {
		return proto.Never
	}
	return a.until
}

// cannotRun reports whether an outcome speaks against the worker rather than the task.
// A shell says with 126 and 127 that it could not start the program.
func cannotRun(o *proto.Outcome) bool {
	return o.Fault != nil && o.Fault.Code == job.FaultStart || o.Process != nil && (o.Process.ExitCode == 126 || o.Process.ExitCode == 127)
}

// judge sets workers aside for a job, and lets them back.
type judge struct {
	fleet  *fleet.Fleet
	siting *siting
	policy *policy
}

// onOutcome sets a worker aside if it cannot run the job's tasks, or if it has failed one that is
// to be retried, so that the retry goes elsewhere. One where a task has succeeded always stays.
func (d *judge) onOutcome(now proto.Time, j *Job, v *fleet.Worker, o *proto.Outcome, retried bool, out *Outbox) {
	if j.affinity.aside == nil {
		if !retried && j.Spec.Retries == 0 && o.Process == nil && !cannotRun(o) {
			return
		}
		j.affinity.aside = newAside()
	}
	a := j.affinity.aside
	_, isOut := a.out[v.ID]
	if o.State == job.Succeeded {
		a.standing[v.ID] = proven
		if isOut {
			delete(a.out, v.ID)
			d.apply(now, j, out)
		}
		return
	}
	// Replicas that have all failed say nothing against the worker of the last.
	mayRetryElsewhere := retried && j.Spec.Replicas <= 1 && 2*(len(a.out)+1) <= len(d.fleet.Workers())
	if isOut || a.standing[v.ID] == proven || len(a.out) >= maxAside || !mayRetryElsewhere && !cannotRun(o) {
		return
	}
	done := d.setAside(now, j, v, cannotRun(o) && a.standing[v.ID] == unable, out)
	if done && cannotRun(o) {
		a.standing[v.ID] = unable
	}
}

// onFull sets a worker aside whose store has no room for a task, whatever has succeeded there.
func (d *judge) onFull(now proto.Time, j *Job, v *fleet.Worker, out *Outbox) {
	if j.affinity.aside == nil {
		j.affinity.aside = newAside()
	}
	if _, isOut := j.affinity.aside.out[v.ID]; !isOut && len(j.affinity.aside.out) < maxAside {
		d.setAside(now, j, v, false, out)
	}
}

func (d *judge) setAside(now proto.Time, j *Job, v *fleet.Worker, forGood bool, out *Outbox) (done bool) {
	a := j.affinity.aside
	a.out[v.ID] = forGood
	done = d.apply(now, j, out)
	if done {
		a.until = min(a.until, now+a.pause)
	} else {
		delete(a.out, v.ID)
	}
	return done
}

// reconsider gives workers their second chance, and lets all of them back if no other is left.
func (d *judge) reconsider(now proto.Time, j *Job, out *Outbox) {
	a := j.affinity.aside
	maps.DeleteFunc(a.out, func(_ proto.NodeID, forGood bool) bool { return !forGood })
	applied := d.apply(now, j, out)
	if !applied {
		clear(a.out)
		d.apply(now, j, out)
	}
	a.pause, a.until = asidePauses.After(a.pause), proto.Never
	if len(a.out) > 0 {
		a.until = now + a.pause
	}
}

// apply moves a job's groups to the pools without the workers that are set aside. It does
// nothing if that would leave a group with no worker.
func (d *judge) apply(now proto.Time, j *Job, out *Outbox) (applied bool) {
	avoid := j.affinity.aside.workers()
	stranded := func(g *group) bool { return !g.seconds && poolFor(d.fleet, j, g.need).Workers() == 0 }
	if len(avoid) > 0 && slices.ContainsFunc(j.groups.all, stranded) {
		return false
	}
	before := j.groups.all[0].Pool().Need.Avoid
	d.siting.regroup(now, j, out)
	for _, id := range before {
		if v := d.fleet.Worker(id); v != nil && !slices.Contains(avoid, id) {
			d.policy.welcome(now, v, out)
		}
	}
	return true
}
