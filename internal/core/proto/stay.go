package proto

import "time"

// longestParting is enough to stop a command, and then to tell its owner.
const longestParting = 2 * StopTimeout

// Parting is the end of a time limit, which a worker keeps for stopping its tasks and leaving.
func Parting(limit time.Duration) time.Duration { return min(limit/4, longestParting) }

// Outlasts reports whether a task should end in the time that the worker has Left.
func (w *WorkerInfo) Outlasts(n *Need) bool { return w.Stay == 0 || w.TimeFor(n) < w.Left }

// TimeFor is how long a task should take on the worker.
func (w *WorkerInfo) TimeFor(n *Need) time.Duration {
	if w.Speed == 0 {
		return n.Lasts
	}
	return Scaled(n.Lasts, 1/w.Speed)
}

// Serves reports whether one of the allocator's workers could run a task to its end.
func (p *Provider) Serves(n *Need) bool {
	for i := range p.Workers {
		if w := &p.Workers[i]; w.Admits(n) && w.Outlasts(n) {
			return true
		}
	}
	return false
}
