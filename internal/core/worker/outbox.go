// Package worker is a worker's state machine.
package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// Outbox collects the effects of events, for the shell to carry out.
type Outbox struct {
	proto.Mail
	Starts           []*Attempt
	Kills            []*Attempt
	OccupancyChanged bool
}

// Reset empties the outbox, and keeps its memory.
func (o *Outbox) Reset() {
	reuse.Empty(&o.Sends)
	reuse.Empty(&o.Starts)
	reuse.Empty(&o.Kills)
	o.OccupancyChanged = false
}

// Reuse takes back the memory of a message that the shell has encoded, and keeps no longer.
func (w *Worker) Reuse(m proto.Message) {
	if r, ok := m.(*proto.Report); ok {
		w.spareOutcomes.Put(r.Outcomes)
	}
}

// Reservations is the length of the worker's queue.
func (w *Worker) Reservations() int { return len(w.queue.All()) }

// Ending is the state of an attempt whose task has ended in the given one, perhaps by being stopped.
func (a *Attempt) Ending(state job.State) job.State {
	switch {
	case a.timedOut:
		return job.TimedOut
	case a.killed:
		return job.Cancelled
	}
	return state
}

const (
	// A claim holds its slots for claimRoundTrips, and at least for minClaimHold.
	claimRoundTrips = 4
	minClaimHold    = 5 * time.Millisecond
	stealTries      = 10

	freeSlot, guaranteedSlot = 0, 1
)
