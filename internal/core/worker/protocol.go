package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// protocol is what a worker does differently under different policies. It keeps no state beyond
// the end of an event, so one protocol can take over from another at any time.
type protocol interface {
	// refusal is the answer with which to turn a probe away, or nil.
	refusal(now proto.Time, p *proto.Probe) *proto.Refusal
	// admit says how many of the tasks that the central has placed here the worker takes.
	admit(p *proto.Place) int
	// next picks the reservation to claim from.
	next(s space) choice
	// renews reports whether a grant for a group says what becomes of its reservation.
	renews(group proto.GroupID) bool
	// seekWork looks beyond the queue, when a task has ended or a claim has brought nothing.
	seekWork()
	// answerFlag responds to a scheduler that says by gossip that it has work.
	answerFlag(f *PostedFlag)
	// endEvent sends what the central and other workers should hear, once the free slots are claimed.
	endEvent(now proto.Time, out *Outbox)
}

// choice is the reservation to claim from, if any, and how.
type choice struct {
	reservation *reservation
	long        bool          // for its long tasks, not its others
	contested   bool          // other tenants wait too
	minHold     time.Duration // for at least so long, the claim holds its room
}

// SetPolicy adopts the policy of the schedulers that link to this worker.
func (w *Worker) SetPolicy(policy proto.Policy) {
	w.capacity.lending.on = policy.Lends && w.info.Lends
	w.capacity.lending.changed = true
	w.queue.setSticky(policy.Stays(proto.ShortLane))
	if policy.Pooled {
		w.protocol = &pooled{
			info: w.info, board: w.board, capacity: &w.capacity, occupancy: &w.occupancy, queue: &w.queue, claims: &w.claims,
			owners: &w.owners, central: &w.central, longWork: &w.longWork, tenants: &w.tenants,
		}
	} else {
		w.protocol = &perGroup{
			policy: policy, capacity: &w.capacity, queue: &w.queue, owners: &w.owners, central: &w.central, longWork: &w.longWork, stealing: &w.stealing,
		}
	}
}
