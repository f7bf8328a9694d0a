package worker

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// Outbox collects the effects of events, for the shell to carry out.
type Outbox struct {
	proto.Mail
	Starts           []*Attempt
	Kills            []*Attempt
	Lowers           []*Attempt // hosts that must give way to guests
	Suspends         []*Attempt // some may be among the Starts, so carry those out first
	Resumes          []*Attempt
	Vacated          []int // slots that leases have left. One may be among the Starts, so carry these out first.
	OccupancyChanged bool
}

// Reset empties the outbox, and keeps its memory.
func (o *Outbox) Reset() {
	reuse.Empty(&o.Sends)
	reuse.Empty(&o.Starts)
	reuse.Empty(&o.Kills)
	reuse.Empty(&o.Lowers)
	reuse.Empty(&o.Suspends)
	reuse.Empty(&o.Resumes)
	o.Vacated = o.Vacated[:0]
	o.OccupancyChanged = false
}
