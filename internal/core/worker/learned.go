package worker

import "github.com/harrier-sched/harrier/internal/job"

// Declared is the resources that the attempt's user asked for. Memory that its owner has learned only keeps room for it.
func (a *Attempt) Declared() job.Resources {
	if a.LearnedMemory {
		return a.Resources().With(job.Memory, 0)
	}
	return a.Resources()
}

// releaseLearned is for an attempt that waits for a job, whose tasks a guess must not keep out for ever.
func (s *slots) releaseLearned(a *Attempt, out *Outbox) {
	count := func(by int) {
		s.capacity.addRunning(a, by)
		if a.long {
			s.occupancy.addLong(a, by, out)
		}
	}
	if a.Resources().Of(job.Memory) == 0 {
		return
	}
	kind := *a.kind
	kind.Resources = a.Declared()
	count(-1)
	a.kind = &kind
	count(1)
}
