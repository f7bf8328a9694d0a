package core

// WorkerStopped is WorkerDown for a worker that is known to have ended. If it was draining, it was
// told to stop, and its tasks are not to blame.
func (s *Scheduler) WorkerStopped(now Time, id NodeID, out *Outbox) {
	s.unlink(now, id, out)
	if v := s.absent[id]; v != nil && v.Draining {
		s.writeOff(now, v, false, out)
	}
	s.WorkerDown(now, id, out)
}
