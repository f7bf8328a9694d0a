package owner

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// A worker that lacks a program fails fast, claims again, and so would swallow a job. It is set
// aside by becoming part of the job's needs, which every way of finding a slot already honours.
const (
	maxAside = 16
	// After a pause, which doubles each time, workers get another chance: the fault may have been
	// the task's. One that then cannot start a task again stays out.
	firstAsidePause   = 5 * time.Second
	longestAsidePause = 5 * time.Minute
)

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

func (a *aside) avoid() []proto.NodeID {
	if a == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(a.out))
}

// cannotRun reports whether an outcome speaks against the worker rather than the task.
// A shell says with 126 and 127 that it could not start the program.
func cannotRun(o *proto.Outcome) bool {
	return o.Fault != nil && o.Fault.Code == job.FaultStart || o.Process != nil && (o.Process.ExitCode == 126 || o.Process.ExitCode == 127)
}

// judge sets a worker aside for a job if it cannot run its tasks, or if it has failed one that is
// to be retried, so that the retry goes elsewhere. One where a task has succeeded always stays.
func (s *Scheduler) judge(now proto.Time, j *Job, v *workerView, o *proto.Outcome, retried bool, out *Outbox) {
	if j.aside == nil {
		if !retried && j.Spec.Retries == 0 && o.Process == nil && !cannotRun(o) {
			return
		}
		j.aside = &aside{standing: map[proto.NodeID]standing{}, out: map[proto.NodeID]bool{}, pause: firstAsidePause, until: proto.Never}
	}
	a := j.aside
	_, isOut := a.out[v.id]
	if o.State == job.Succeeded {
		if a.standing[v.id] = proven; isOut {
			delete(a.out, v.id)
			s.avoid(now, j, out)
		}
		return
	}
	suspect := retried && 2*(len(a.out)+1) <= len(s.fleet.workers)
	if isOut || a.standing[v.id] == proven || len(a.out) >= maxAside || !suspect && !cannotRun(o) {
		return
	}
	if a.out[v.id] = cannotRun(o) && a.standing[v.id] == unable; !s.avoid(now, j, out) {
		delete(a.out, v.id)
		return
	}
	if cannotRun(o) {
		a.standing[v.id] = unable
	}
	a.until = min(a.until, now+a.pause)
}

// reconsider gives workers their second chance, and lets all of them back if no other is left.
func (s *Scheduler) reconsider(now proto.Time, j *Job, out *Outbox) {
	a := j.aside
	maps.DeleteFunc(a.out, func(_ proto.NodeID, forGood bool) bool { return !forGood })
	if !s.avoid(now, j, out) {
		clear(a.out)
		s.avoid(now, j, out)
	}
	a.pause, a.until = min(2*a.pause, longestAsidePause), proto.Never
	if len(a.out) > 0 {
		a.until = now + a.pause
	}
}

// avoid moves a job's groups to the pools without the workers that are set aside. It does
// nothing, and reports false, if that would leave a group with no worker.
func (s *Scheduler) avoid(now proto.Time, j *Job, out *Outbox) bool {
	avoid := j.aside.avoid()
	if len(avoid) > 0 && slices.ContainsFunc(j.groups, func(g *group) bool { return !g.spare && s.poolFor(j, g.need).workers == 0 }) {
		return false
	}
	before := j.groups[0].pool.need.Avoid
	s.regroup(now, j, out)
	for _, id := range before {
		if v := s.fleet.byID[id]; v != nil && !slices.Contains(avoid, id) {
			s.welcome(now, v, out)
		}
	}
	return true
}
