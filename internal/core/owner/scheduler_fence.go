package owner

import "github.com/harrier-sched/harrier/internal/core/proto"

// fence holds a job that has moved here until the attempts that it left behind have stopped. Or else
// an old one could write over, or clean up, what the new one makes.
type fence struct {
	awaited map[*workerView]bool // have yet to say that they run none
	// It stands at least until the first, and at most until the second.
	earliest, latest proto.Time
}

// raiseFence has every worker stop the attempts of the jobs that this one was before.
func (s *Scheduler) raiseFence(now proto.Time, j *Job, move *Move, out *Outbox) {
	j.fence = &fence{awaited: map[*workerView]bool{}, earliest: move.NotBefore, latest: max(now+2*proto.StopTimeout, move.NotBefore)}
	for _, v := range s.fleet.workers {
		j.fence.awaited[v] = true
		out.Send(v.id, &proto.Supersede{Job: j.ID, Former: move.Former})
	}
}

func (s *Scheduler) onCleared(v *workerView, id proto.JobID) {
	if j := s.jobs[id]; j != nil && j.fence != nil {
		delete(j.fence.awaited, v)
		s.touch(j)
	}
}

// onSuperseded ends a job whose client took this scheduler for dead, and has moved it.
func (s *Scheduler) onSuperseded(now proto.Time, id proto.JobID, out *Outbox) {
	if j := s.jobs[id]; j != nil && j.stopped != cancelled {
		s.stop(now, j, cancelled, true, out)
	}
}

// fallsAt is when the fence falls, unless a worker answers first.
func (f *fence) fallsAt() proto.Time {
	if f == nil {
		return proto.Never
	}
	if len(f.awaited) > 0 {
		return f.latest
	}
	return f.earliest
}

func (s *Scheduler) tendFence(now proto.Time, j *Job) {
	for v := range j.fence.awaited {
		if !v.gone {
			break
		}
		delete(j.fence.awaited, v)
	}
	if j.fence.fallsAt() <= now {
		j.fence = nil
		j.attendToAll()
		s.requeue(j)
	}
}
