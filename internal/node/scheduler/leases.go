package scheduler

import (
	"slices"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// leaseWatchers is the calls that wait for a lease to change.
type leaseWatchers struct {
	byJob map[proto.JobID][]call
}

func refuseUnlessLease(j *core.Job, id string) *job.Error {
	if j.Spec.Lease == nil || j.Spec.Lease.Gang {
		return job.Errorf(job.NotFound, "job %s is no lease; use the id that taking one returned", id)
	}
	return nil
}

// watch returns nil if the reply comes later.
func (w *leaseWatchers) watch(now proto.Time, c call, j *core.Job, m *wire.WatchLease) wire.Reply {
	if err := refuseUnlessLease(j, m.Job()); err != nil {
		return failed(err)
	}
	if state := j.LeaseState(now); state.Version > m.After || state.Ended != "" {
		return &wire.LeaseState{State: state}
	}
	w.byJob[j.ID] = append(w.byJob[j.ID], c)
	return nil
}

func (w *leaseWatchers) tell(now proto.Time, changed *core.Job) {
	for _, c := range w.byJob[changed.ID] {
		c.answer(&wire.LeaseState{State: changed.LeaseState(now)})
	}
	delete(w.byJob, changed.ID)
}

func (w *leaseWatchers) release(match func(call) bool) {
	for id, calls := range w.byJob {
		if w.byJob[id] = slices.DeleteFunc(calls, match); len(w.byJob[id]) == 0 {
			delete(w.byJob, id)
		}
	}
}

func (o *owner) renewLease(now proto.Time, j *core.Job, m *wire.RenewLease) wire.Reply {
	err := refuseUnlessLease(j, m.Job())
	if err == nil {
		err = o.core.RenewLease(now, j, m.GiveBack, &o.out)
	}
	if err != nil {
		return failed(err)
	}
	return &wire.LeaseState{State: j.LeaseState(now)}
}
