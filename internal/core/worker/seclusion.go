package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// seclusion is the time after the start of a task that may kill its worker. No other task starts
// in it, so that a death can be blamed on that one.
type seclusion struct {
	attempt *Attempt // nil outside of that time
	until   proto.Time

	capacity *capacity
}

func (s *seclusion) begin(a *Attempt) {
	s.capacity.addSecluded(1)
	s.attempt, s.until = a, a.started+a.kind.Seclusion
}

func (s *seclusion) end() {
	s.capacity.addSecluded(-1)
	s.attempt, s.until = nil, proto.Never
}

// quiet is the time before such a start, in which no other task may have started either.
// Older tasks go on, so that it need not wait for hours.
type quiet struct {
	wanted bool       // the queue may have a reservation for a secluded task
	due    proto.Time // when one of those may start, unless another task does first

	capacity *capacity
	slots    *slots
	batches  *batches
}

// allows reports whether the worker has been quiet enough for a task of a kind to start.
func (q *quiet) allows(now proto.Time, kind *proto.Kind) bool {
	return kind == nil || kind.Seclusion <= 0 || q.lasted(now, kind.Seclusion)
}

// lasted reports whether no attempt is younger than a span, and none is about to start.
func (q *quiet) lasted(now proto.Time, span time.Duration) bool {
	last, found := q.slots.lastStart()
	return q.capacity.claimed == 0 && len(q.batches.waiting) == 0 && (!found || last+span <= now)
}

// noteQueued is told of the reservations that join the queue.
func (q *quiet) noteQueued(kind *proto.Kind) { q.wanted = q.wanted || kind.SecludedFor() > 0 }

// setTimer finds when the worker will have been quiet enough for a reservation, since no event marks that moment.
func (q *quiet) setTimer(now proto.Time, queue []reservation) {
	last, found := q.slots.lastStart()
	q.wanted, q.due = false, proto.Never
	for i := range queue {
		q.noteQueued(queue[i].kind)
		if span := queue[i].kind.SecludedFor(); span > 0 && found && last+span > now {
			q.due = min(q.due, last+span)
		}
	}
}
