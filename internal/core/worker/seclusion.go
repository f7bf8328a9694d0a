package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// seclusion gives a task that may kill its worker a time in which no other task starts. Tasks that
// had run for as long before it go on, so that it need not wait for hours.
type seclusion struct {
	closedBy int      // the claim or the attempt for which nothing else may start
	secluded *Attempt // while its time lasts
	until    proto.Time
	awaited  bool       // the queue may have a reservation for such a task
	quietAt  proto.Time // when one of those may start, unless another task does first
}

// lastStart is when the youngest of the running tasks began.
func (w *Worker) lastStart() (at proto.Time, running bool) {
	for _, a := range w.attempts {
		if a.running {
			at, running = max(at, a.started), true
		}
	}
	return at, running
}

// quietFor reports whether no running task is younger than a span, and none is about to start.
func (w *Worker) quietFor(now proto.Time, span time.Duration) bool {
	at, running := w.lastStart()
	return w.held == 0 && len(w.batches) == 0 && (!running || at+span <= now)
}

// watchQuiet sets a timer for the first reservation that only lacks quiet, since no event marks that moment.
func (w *Worker) watchQuiet(now proto.Time) {
	at, running := w.lastStart()
	w.seclusion.awaited, w.seclusion.quietAt = false, proto.Never
	for _, r := range w.queue.All() {
		span := r.kind.SecludedFor()
		w.seclusion.awaited = w.seclusion.awaited || span > 0
		if span > 0 && running && at+span > now {
			w.seclusion.quietAt = min(w.seclusion.quietAt, at+span)
		}
	}
}

func (s *seclusion) begin(a *Attempt) {
	s.closedBy++
	s.secluded, s.until = a, a.started+a.kind.Seclusion
}

func (s *seclusion) end() {
	s.closedBy--
	s.secluded, s.until = nil, proto.Never
}
