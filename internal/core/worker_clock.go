package core

// StopClock keeps an attempt from timing out while it waits for something that its worker lacks.
func (a *Attempt) StopClock() {
	if a.Timeout > 0 && !a.timedOut {
		a.Timeout = -a.Timeout // which is no timeout, and remembers it
	}
}

// StartClock gives an attempt its whole timeout, from now.
func (w *Worker) StartClock(now Time, a *Attempt) {
	a.started = now
	if a.Timeout < 0 {
		a.Timeout = -a.Timeout
		w.nextTimeout = min(w.nextTimeout, now+a.Timeout)
	}
}
