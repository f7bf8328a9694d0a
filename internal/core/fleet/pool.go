package fleet

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

const (
	// ProbesPerTask is how many places are sampled for each waiting task.
	ProbesPerTask = 2
	// SmallPool is up to how many places are all probed, once chance has not been enough.
	SmallPool = 64
	// TaskOverhead is what each tiny task is taken to cost besides its own time.
	TaskOverhead = 4 * time.Microsecond
)

// Pool is the workers that meet one need. It counts in places: a place is room for one task of that need.
type Pool struct {
	Need proto.Need
	Size *proto.Kind // nil for a slot and nothing else

	members set
	workers int
	places  int
	general int                     // the places outside the reserve
	sampler *probe.Sampler[*Worker] // nil if it draws from the fleet's
	users   int
	load    int            // the tasks that run or wait, while scarcity is measured
	pace    *time.Duration // shared by the pools of one function

	shape     *shape     // nil until it is asked for
	shrinksAt proto.Time // no member runs out of time before this
}

// Workers is how many it has.
func (p *Pool) Workers() int { return p.workers }

// Places is how many tasks its workers could run at once.
func (p *Pool) Places() int { return p.places }

// General is the places outside the reserve.
func (p *Pool) General() int { return p.general }

// Admits reports whether a worker is in the pool.
func (p *Pool) Admits(v *Worker) bool { return !v.gone && p.members.has(v.Number) }

// Has reports whether a place that was drawn from [Fleet.SamplerOf] is the pool's own.
func (p *Pool) Has(v *Worker, place int) bool {
	return p.sampler != nil || p.Admits(v) && place < p.PlacesIn(v, v.Slots)
}

// PlacesIn is how many tasks fit so many of a worker's slots.
func (p *Pool) PlacesIn(v *Worker, slots int) int {
	if p.Size == nil {
		return slots
	}
	return p.Size.Fits(slots, v.Info.Resources)
}

// UnderLong is how many of a worker's places were last heard to be taken by long tasks.
func (p *Pool) UnderLong(v *Worker) int {
	if p.Size == nil || v.occupancy.Long == 0 {
		return v.occupancy.Long
	}
	return p.sizedUnderLong(v)
}

func (p *Pool) sizedUnderLong(v *Worker) int {
	return p.PlacesIn(v, v.Slots) - p.Size.Fits(max(0, v.Slots-v.occupancy.Long), v.Info.Resources.Plus(v.occupancy.Held, -1))
}

// Blocked reports whether a worker seems to have no place for a task of a lane until a long task ends.
func (p *Pool) Blocked(v *Worker, lane proto.Lane) bool {
	o := &v.occupancy
	lent := proto.Room{Slots: o.Lends, Stated: min(o.Lends, v.status.Stated), Pilots: min(o.Lends, v.status.Pilots)}.ForLane(lane)
	held := o.Held
	if lent > 0 {
		held = held.With(job.CPU, 0)
	}
	return p.Size.Fits(max(0, v.SlotsFor(lane)+lent-o.Long), v.Info.Resources.Plus(held, -1)) == 0
}

// Use counts a user in, or with -1 out. [Fleet.Sweep] drops a pool that has none.
func (p *Pool) Use(by int) { p.users += by }

// Pace is the time of the function's recent tasks, up to a bound: it serves only to tell the tiny ones.
// It is Never until one has ended.
func (p *Pool) Pace() time.Duration { return *p.pace }

// Measure takes the time of a task. The bound keeps one stall from ending the granting ahead for long.
func (p *Pool) Measure(ran time.Duration) {
	ran = min(ran, proto.AheadTimeout)
	if *p.pace == proto.Never {
		*p.pace = ran
	}
	*p.pace = proto.Smooth(*p.pace, ran)
}

// NoteLate is for a task that was granted ahead, and came back since the one before it had not ended.
// That one has not been measured, so the pace is raised a little.
func (p *Pool) NoteLate() { *p.pace = min(proto.AheadTimeout, *p.pace+TaskOverhead) }

func (p *Pool) add(v *Worker) {
	p.members.add(v.Number)
	p.count(v, 1)
	if p.sampler != nil {
		p.sampler.Add(v, p.PlacesIn(v, v.Slots))
	}
}

func (p *Pool) remove(v *Worker) {
	p.members.remove(v.Number)
	p.count(v, -1)
	if p.sampler != nil {
		p.sampler.Remove(v)
	}
}

func (p *Pool) count(v *Worker, by int) {
	p.workers += by
	p.places += by * p.PlacesIn(v, v.Slots)
	p.general += by * p.PlacesIn(v, v.General())
}
