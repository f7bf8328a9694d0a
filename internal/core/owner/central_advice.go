package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file follows the plans. A plan only says which free slots a demand should pass up.

// aims is what a demand is planned for.
type aims struct {
	sizes    []time.Duration // its tasks' own estimates, rising; nil if each takes the mean
	scale    float64         // corrects them
	qos      job.QoS         // with what is left of the budget
	budgeted bool
	due      proto.Time
}

func aimsOf(now proto.Time, m *proto.Aims) aims {
	if m == nil {
		return aims{scale: 1, due: proto.Never}
	}
	a := aims{sizes: slices.Sorted(slices.Values(m.Sizes)), scale: m.Scale, qos: m.QoS, budgeted: m.Budgeted, due: proto.Never}
	if m.Within > 0 {
		a.due = now + m.Within
	}
	return a
}

func (a *aims) thrifty() bool { return a.qos.Cost > 0 || a.budgeted }

// choosy reports whether the demand may rather wait than take a slot in which it would end sooner.
func (a *aims) choosy() bool { return a.thrifty() || a.qos.Reliability > 0 }

// advice keeps a demand from taking just any slot. It outlives the demand's updates.
type advice struct {
	demand  *demand    // nil once that is dropped or released
	steps   []step     // by start; none while it waits for a plan
	taken   []step     // since the last request, whose answer will not know of them
	toldEnd proto.Time // what its owner last heard
}

// step is one task of a plan.
type step struct {
	worker     *workerView
	size       time.Duration
	start, end proto.Time
}

func (d *demand) timeOn(v *workerView, size time.Duration) time.Duration {
	return proto.Scaled(size, d.scale/v.speed())
}

// stepFor is the step that a free slot of v should take, or -1: its own next one, or else the last
// to end of those that it would finish sooner, at no loss to the job's other aims.
func (d *demand) stepFor(now proto.Time, v *workerView) int {
	best, latest := -1, now
	for i, s := range d.advice.steps {
		if s.worker == v {
			return i
		}
		end := s.end + max(0, now-s.start)
		worse := d.thrifty() && v.price() > s.worker.price() || d.qos.Reliability > 0 && v.record.Failure > s.worker.record.Failure
		if end > latest && !worse && now+d.timeOn(v, s.size) < end {
			best, latest = i, end
		}
	}
	return best
}

// accepts reports whether a demand's advice lets it have a vacancy. The guaranteed share is for
// when short work leaves no slot free, which no plan foresees.
func (d *demand) accepts(now proto.Time, v *workerView, kind int) bool {
	switch {
	case d.advice == nil:
		return true
	case kind == guaranteedSlot:
		return v.vacant[freeSlot] == 0 && (!d.choosy() || d.stepFor(now, v) >= 0)
	}
	return d.stepFor(now, v) >= 0
}

// bestAdvised is the best-ranked of the demands with plans that take a vacancy, and of one without.
func (c *central) bestAdvised(now proto.Time, v *workerView, kind int, best *demand) *demand {
	for _, a := range c.advised {
		if d := a.demand; d != nil && (best == nil || d.Before(best)) && d.left(kind) > 0 && d.fits(v, kind) > 0 && d.accepts(now, v, kind) {
			best = d
		}
	}
	return best
}

// follow places the steps whose own workers have room.
func (c *central) follow(now proto.Time, d *demand, out *Outbox) {
	for i := 0; i < len(d.advice.steps) && d.tasks > 0; {
		if v := d.advice.steps[i].worker; d.fits(v, freeSlot) > 0 {
			c.place(now, d, v, freeSlot, out) // which takes this step, the worker's first
		} else {
			i++
		}
	}
}

// takeStep gives a step to v, and returns the size of its task.
func (c *central) takeStep(now proto.Time, d *demand, v *workerView) time.Duration {
	a, i := d.advice, d.stepFor(now, v)
	size := a.steps[i].size
	if a.steps = slices.Delete(a.steps, i, i+1); c.asked != nil {
		a.taken = append(a.taken, step{worker: v, size: size})
	}
	if at, found := slices.BinarySearch(d.sizes, size); found {
		d.sizes = slices.Delete(d.sizes, at, at+1)
	}
	if d.qos.Budget -= v.info.Cost * float64(d.kind.Width()) * d.timeOn(v, size).Seconds(); len(a.steps) == 0 && d.tasks > 1 {
		c.replanAt(now)
	}
	return size
}

// onDeclined has a task that found no room planned again.
func (c *central) onDeclined(now proto.Time, d *demand, p *proto.Place) {
	if d.advice == nil {
		return
	}
	if at, _ := slices.BinarySearch(d.sizes, p.Mean); d.sizes != nil && p.Mean > 0 {
		d.sizes = slices.Insert(d.sizes, at, p.Mean)
	}
	c.replanAt(now)
}

// adopt takes a new plan, less the tasks that were placed while it was made.
func (a *advice) adopt(steps []step) {
	for _, gone := range a.taken {
		i := slices.IndexFunc(steps, func(s step) bool { return s.size == gone.size && s.worker == gone.worker })
		if i < 0 {
			i = slices.IndexFunc(steps, func(s step) bool { return s.size == gone.size })
		}
		if i >= 0 {
			steps = slices.Delete(steps, i, i+1)
		}
	}
	a.steps, a.taken = steps, nil
}

// hold keeps a demand that has no plan from taking any slot.
func (c *central) hold(d *demand) {
	if d.advice == nil {
		d.advice = &advice{demand: d}
		c.setQueued(d, false)
	}
}

// release lets a demand take any slot.
func (c *central) release(now proto.Time, d *demand, out *Outbox) {
	if d.advice != nil {
		d.advice.demand, d.advice = nil, nil
		c.setTasks(d, d.tasks)
		c.seek(now, d, out)
	}
}
