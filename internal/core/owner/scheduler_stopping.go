package owner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// stopping is an attempt that its owner has written off, and that may still run. Until its worker
// says that it has stopped, it counts against its job's spread and max_running, and its tenant's cap.
type stopping struct {
	job  *Job
	kind *proto.Kind
}

// awaitStop is called before an attempt is taken off its worker, so that its place is never free in between.
func (j *Job) awaitStop(index int, t *taskState) {
	if j.running != nil || j.Spec.MaxRunning > 0 || j.tenant.Cap > 0 {
		t.worker.addStopping(proto.AttemptID{Job: j.ID, Index: index, Number: int(t.attempt)}, stopping{j, j.groups[t.group].backlog.kind})
	}
}

func (v *workerView) addStopping(id proto.AttemptID, a stopping) {
	if v.stopping == nil {
		v.stopping = map[proto.AttemptID]stopping{}
	}
	v.stopping[id] = a
	a.count(v, 1)
}

func (a stopping) count(v *workerView, by int) {
	j := a.job
	v.attempts, j.stopping, j.tenant.users = v.attempts+by, j.stopping+by, j.tenant.users+by
	j.tenant.hold(a.kind, by)
	j.countPlace(v, by)
}

// onStopped frees the place of an attempt that was stopping. It does nothing for any other.
func (s *Scheduler) onStopped(v *workerView, id proto.AttemptID) {
	a, known := v.stopping[id]
	if !known {
		return
	}
	delete(v.stopping, id)
	a.count(v, -1)
	if !a.job.State.Ended() {
		s.changed(a.job)
	} else if a.job.tenant.freed {
		s.wakeCapped()
	}
}

// stoppingInOrder keeps map order out of every decision.
func (v *workerView) stoppingInOrder() []proto.AttemptID {
	return slices.SortedFunc(maps.Keys(v.stopping), func(a, b proto.AttemptID) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), a.Index-b.Index, a.Number-b.Number)
	})
}
