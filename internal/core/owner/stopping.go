package owner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
)

// stopping is the attempts that were written off, and that may still run. Until its worker says that it has
// stopped, each counts against its job's spread and max_running, and its tenant's cap. Its job may end meanwhile.
type stopping map[*fleet.Worker]map[proto.AttemptID]heldPlace

type heldPlace struct {
	job  *Job
	kind *proto.Kind
}

func (p heldPlace) count(v *fleet.Worker, by int) {
	held := &p.job.held
	v.CountStopping(by)
	held.stopping += by
	held.tenant.Use(by)
	held.tenant.Hold(p.kind, by)
	p.job.countPlace(v, by)
}

// await is called before an attempt is taken off its worker, so that its place is never free in between.
func (s stopping) await(j *Job, a *task.Attempt) {
	if (j.spreads() || j.Spec.MaxRunning > 0 || j.held.tenant.Cap() > 0 || j.lease != nil) && !j.lease.hasFinished(a.Index()) {
		s.add(a.Worker(), j.tasks.ID(a), heldPlace{j, j.groups.of(a).Kind()})
	}
}

func (s stopping) add(v *fleet.Worker, id proto.AttemptID, p heldPlace) {
	if s[v] == nil {
		s[v] = map[proto.AttemptID]heldPlace{}
	}
	s[v][id] = p
	p.count(v, 1)
}

// adopt has an attempt that was stopping on a worker's last link go on doing so on its new one.
func (s stopping) adopt(before, v *fleet.Worker, id proto.AttemptID) {
	if p, known := s[before][id]; known {
		s.add(v, id, p)
	}
}

// remove frees the place of an attempt, and returns its job. That is nil unless it was stopping.
func (s stopping) remove(v *fleet.Worker, id proto.AttemptID) *Job {
	p, known := s[v][id]
	if !known {
		return nil
	}
	delete(s[v], id)
	if len(s[v]) == 0 {
		delete(s, v)
	}
	p.count(v, -1)
	return p.job
}

// on lists a worker's in order, to keep map order out of every decision.
func (s stopping) on(v *fleet.Worker) []proto.AttemptID {
	return slices.SortedFunc(maps.Keys(s[v]), func(a, b proto.AttemptID) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), a.Index-b.Index, a.Number-b.Number)
	})
}
