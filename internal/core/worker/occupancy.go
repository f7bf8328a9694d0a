package worker

import (
	"cmp"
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
	foreseen    uint64 // the version whose next end is right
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

func (o *occupancy) setLowest(yields bool, priority int, out *Outbox) {
	if yields != o.current.Yields || priority != o.current.Lowest {
		o.current.Yields, o.current.Lowest = yields, priority
		o.publish(out)
	}
}

// foresee finds the smallest job of the long attempts, and the one that should end first, for the version that is about to be told.
// One that has no estimate, or has outlasted it, is expected to take as long again.
func (o *occupancy) foresee(now proto.Time, attempts []*Attempt) {
	o.foreseen, o.copied = o.current.Version, nil
	o.current.NextEnd, o.current.NextTakes, o.current.SmallestJob = 0, 0, 0
	found := false
	for _, a := range attempts {
		if a.long && (!found || a.JobTasks < o.current.SmallestJob) {
			o.current.SmallestJob = a.JobTasks
		}
		ran := now - a.started - a.suspension.totalBy(now)
		left := max(0, a.Expected-ran)
		if a.long && (!found || cmp.Or(left, ran) < cmp.Or(o.current.NextEnd, o.current.NextTakes)) {
			o.current.NextEnd, o.current.NextTakes, found = left, ran+left, true
		}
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
