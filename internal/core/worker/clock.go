package worker

import "github.com/harrier-sched/harrier/internal/core/proto"

// StopClock keeps an attempt from timing out while it waits for something that its worker lacks.
func (a *Attempt) StopClock() { a.waits = true }

// StartClock gives an attempt its whole timeout, from now.
func (w *Worker) StartClock(now proto.Time, a *Attempt) {
	a.waits, a.started = false, now
	if a.Timeout > 0 {
		w.nextTimeout = min(w.nextTimeout, now+a.Timeout)
	}
}
