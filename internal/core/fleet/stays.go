package fleet

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// A worker with a time limit drops out of a pool once it has less time left than the pool's tasks take.
// So no way of finding a slot has to know of time limits.

// Timed reports whether any worker, present, past or expected, has a time limit. Until then no need says how long it lasts.
func (f *Fleet) Timed() bool { return f.timed }

// LeavesAt is when it stops its tasks, or Never.
func (v *Worker) LeavesAt() proto.Time {
	if v.Info.Stay == 0 {
		return proto.Never
	}
	return v.linkedAt + v.Info.Left
}

// lastCall is from when a task with a need would not end in time.
func (v *Worker) lastCall(need *proto.Need) proto.Time {
	if need.Lasts == 0 || v.Info.Stay == 0 {
		return proto.Never
	}
	return v.LeavesAt() - v.Info.TimeFor(need)
}

// InTime reports whether a task that started now should end before a worker leaves.
func (f *Fleet) InTime(v *Worker, need *proto.Need) bool { return f.clock < v.lastCall(need) }

// enrol adds a worker that meets the rest of a pool's need, if it has the time.
func (f *Fleet) enrol(p *Pool, v *Worker) {
	if until := v.lastCall(&p.Need); f.clock < until {
		p.add(v)
		p.shrinksAt, f.agesAt = min(p.shrinksAt, until), min(f.agesAt, until)
	}
}

// NextWake is when Age is due.
func (f *Fleet) NextWake() proto.Time { return f.agesAt }

// Age tells the fleet the time, which must come before a worker is added or a pool is used.
// It returns the workers that have dropped out of some pool.
func (f *Fleet) Age(now proto.Time) []*Worker {
	f.clock = now
	if now < f.agesAt {
		return nil
	}
	return f.dropLate()
}

func (f *Fleet) dropLate() (dropped []*Worker) {
	maps.DeleteFunc(f.providers, func(_ string, p provider) bool { return p.until <= f.clock })
	f.agesAt = proto.Never
	for _, p := range f.providers {
		f.agesAt = min(f.agesAt, p.until)
	}
	for _, p := range f.pools {
		if p.shrinksAt <= f.clock {
			dropped = append(dropped, f.shrink(p)...)
		}
		f.agesAt = min(f.agesAt, p.shrinksAt)
	}
	return dropped
}

func (f *Fleet) shrink(p *Pool) (dropped []*Worker) {
	p.shrinksAt = proto.Never
	for _, v := range slices.Collect(f.Members(p)) {
		if f.InTime(v, &p.Need) {
			p.shrinksAt = min(p.shrinksAt, v.lastCall(&p.Need))
			continue
		}
		p.remove(v)
		f.version++
		dropped = append(dropped, v)
	}
	return dropped
}
