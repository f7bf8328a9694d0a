package worker

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// soughtFor is for how long a worker says that it is in short supply, after work that fits few
// workers has found it full. Meanwhile schedulers send the work that has a choice elsewhere.
const soughtFor = 10 * time.Second

// occupancy is what the worker gossips: its long tasks, and whether it is sought.
type occupancy struct {
	current     proto.Occupancy
	copied      *proto.Occupancy // the last snapshot
	soughtUntil proto.Time
}

// longSlots is how many slots long tasks take.
func (o *occupancy) longSlots() int { return o.current.Long }

// snapshot is a copy that never changes, so that messages can share it.
func (o *occupancy) snapshot() *proto.Occupancy {
	if o.copied == nil || o.copied.Version != o.current.Version {
		o.copied = new(o.current)
	}
	return o.copied
}

// addLong counts a long attempt that starts (by is 1) or has stopped (by is -1).
func (o *occupancy) addLong(a *Attempt, by int, out *Outbox) {
	o.current.Long += by * a.Slots()
	o.current.Held = o.current.Held.Plus(a.Resources(), by)
	o.publish(out)
}

func (o *occupancy) setLends(slots int, out *Outbox) {
	if slots != o.current.Lends {
		o.current.Lends = slots
		o.publish(out)
	}
}

func (o *occupancy) markSought(now proto.Time, out *Outbox) {
	o.soughtUntil = now + soughtFor
	if !o.current.Sought {
		o.current.Sought = true
		o.publish(out)
	}
}

func (o *occupancy) expire(now proto.Time, out *Outbox) {
	if o.soughtUntil <= now {
		o.soughtUntil, o.current.Sought = proto.Never, false
		o.publish(out)
	}
}

func (o *occupancy) publish(out *Outbox) {
	o.current.Version++
	out.OccupancyChanged = true
}
