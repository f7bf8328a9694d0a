package fleet

import (
	"cmp"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Worker is a worker as one scheduler knows it, for the life of one link. What sampling reads comes first,
// and is copied out of the info, since in a large cluster each pointer that is followed misses the cache.
type Worker struct {
	Slots int
	// Number is small, and unique among the linked workers, so that other packages can keep their own records in slices.
	Number        int
	shortAttempts int
	status        proto.WorkerStatus
	overdue       bool // its link has gone quiet
	gone          bool
	scarcity      float32 // the odds that work with a choice passes it over
	occupancy     proto.Occupancy

	ID       proto.NodeID
	Info     *proto.WorkerInfo
	granted  int // this scheduler's attempts there
	stopping int // those that it has written off, and that may still run
	linkedAt proto.Time
	left     proto.Time
	heardAt  proto.Time    // when its occupancy came
	record   proto.Record  // the latest that any owner has found
	trials   *workerTrials // nil until a long task of this scheduler has ended there
}

// Unlinked is a worker that a new leader knows only from the journal.
func Unlinked(now proto.Time, id proto.NodeID, name string) *Worker {
	return &Worker{ID: id, Info: &proto.WorkerInfo{Name: name, Labels: map[string]string{}}, gone: true, left: now}
}

// LearnLabel gives such a worker one of its labels.
func (v *Worker) LearnLabel(name, value string) { v.Info.Labels[name] = value }

// Gone reports whether its link has closed.
func (v *Worker) Gone() bool { return v.gone }

// Left is when its link closed.
func (v *Worker) Left() proto.Time { return v.left }

// Draining reports whether it has said that it is leaving.
func (v *Worker) Draining() bool { return v.status.Draining }

// Overdue reports whether its link has gone quiet.
func (v *Worker) Overdue() bool { return v.overdue }

// SetOverdue notes that its link has gone quiet, or speaks again.
func (v *Worker) SetOverdue(overdue bool) { v.overdue = overdue }

// Usable reports whether it may be offered work.
func (v *Worker) Usable() bool { return !v.status.Draining && !v.overdue && !v.gone }

// General is its slots outside the reserve.
func (v *Worker) General() int { return v.Slots - v.status.Reserved }

// SlotsFor is how many of its slots a lane may ever take. They are the lowest-numbered.
func (v *Worker) SlotsFor(lane proto.Lane) int {
	return proto.Room{Slots: v.Slots, General: v.General(), Pilots: min(v.Slots, v.General()+v.status.Pilots), Stated: v.Slots}.ForLane(lane)
}

// Lends reports whether it may run more tasks than it has slots.
func (v *Worker) Lends() bool { return v.status.Stated > 0 || v.occupancy.Lends > 0 }

// HasHosts reports whether it was last heard to lend the slot of a long task.
func (v *Worker) HasHosts() bool { return v.occupancy.Lends > 0 }

// LendsTo is how many slots of long tasks it seems to have free for a lane.
func (v *Worker) LendsTo(lane proto.Lane) int {
	if v.occupancy.Lends == 0 {
		return 0
	}
	guests := max(0, v.occupancy.Long+v.shortAttempts-v.Slots)
	free := v.occupancy.Lends - guests
	switch lane {
	case proto.ShortLane:
		return max(0, free)
	case proto.StatedLane:
		return max(0, min(free, v.status.Stated-guests))
	case proto.PilotLane:
		return max(0, min(free, v.status.Pilots-max(0, v.occupancy.Long-v.Slots)))
	}
	return 0
}

// YieldsTo reports whether it was last heard to have a task that would give way to a priority.
func (v *Worker) YieldsTo(priority int) bool {
	return v.occupancy.Yields && v.occupancy.Lowest < priority
}

// NextEnd is how soon one of its long tasks should end. One that is late is expected to take as long again.
func (v *Worker) NextEnd(now proto.Time) time.Duration {
	left := v.heardAt + v.occupancy.NextEnd - now
	if left > 0 {
		return left
	}
	return v.occupancy.NextTakes - left
}

// SmallestJob is the fewest tasks that the job of one of its long tasks was last heard to have.
func (v *Worker) SmallestJob() int { return v.occupancy.SmallestJob }

// LongSlots is how many of its slots were last heard to run long tasks.
func (v *Worker) LongSlots() int { return v.occupancy.Long }

// LongShare is the largest fraction of any of its resources that long tasks hold.
func (v *Worker) LongShare() float64 {
	return proto.DominantShare(v.occupancy.Long, v.Slots, v.occupancy.Held, v.Info.Resources)
}

// CountGranted counts one of this scheduler's attempts in, or with -1 out.
func (v *Worker) CountGranted(inShortSlot bool, by int) {
	v.granted += by
	if inShortSlot {
		v.shortAttempts += by
	}
}

// CountStopping does the same for an attempt that was written off, and may still run.
func (v *Worker) CountStopping(by int) { v.stopping += by }

// Granted is how many attempts this scheduler awaits from it.
func (v *Worker) Granted() int { return v.granted }

// Attempts also counts those that are stopping.
func (v *Worker) Attempts() int { return v.granted + v.stopping }

// ShortAttempts is the granted attempts that take a slot and are not long, and so do not show in LongSlots.
func (v *Worker) ShortAttempts() int { return v.shortAttempts }

// DeclaredSpeed is the speed that it was started with.
func (v *Worker) DeclaredSpeed() float64 { return cmp.Or(v.Info.Speed, 1) }

// Speed is the declared speed, corrected by what was measured.
func (v *Worker) Speed() float64 { return v.DeclaredSpeed() / (1 + v.record.Slower) }

// Price is what a second of a task's estimate costs there.
func (v *Worker) Price() float64 { return v.Info.Cost / v.Speed() }

// Failure is the share of its attempts that fail, if that is more than on other workers.
func (v *Worker) Failure() float64 { return v.record.Failure }

// traits is all in which workers may differ to a plan.
type traits struct {
	speed, cost float64
	record      proto.Record
}

func (v *Worker) traits() traits { return traits{v.DeclaredSpeed(), v.Info.Cost, v.record} }
