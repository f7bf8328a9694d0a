package central

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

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

// take is for a task that is placed, at a cost.
func (a *aims) take(size time.Duration, cost float64) {
	if at, found := slices.BinarySearch(a.sizes, size); found {
		a.sizes = slices.Delete(a.sizes, at, at+1)
	}
	a.qos.Budget -= cost
}

// putBack is for a task whose placement was declined.
func (a *aims) putBack(size time.Duration) {
	if at, _ := slices.BinarySearch(a.sizes, size); a.sizes != nil && size > 0 {
		a.sizes = slices.Insert(a.sizes, at, size)
	}
}

// advice is a demand's plan. It only says which free slots the demand should pass up, so a plan that
// is wrong or stale costs time and nothing else. It outlives the demand's updates.
type advice struct {
	demand  *demand    // nil once that is dropped or released
	steps   []step     // by start; none while it waits for a plan
	taken   []step     // since the last request, whose answer will not know of them
	toldEnd proto.Time // what its owner last heard
}

// step is one task of a plan.
type step struct {
	host       *host
	size       time.Duration
	start, end proto.Time
}

// adopt takes a new plan, less the tasks that were placed while it was made.
func (a *advice) adopt(steps []step) {
	for _, gone := range a.taken {
		i := slices.IndexFunc(steps, func(s step) bool { return s.size == gone.size && s.host == gone.host })
		if i < 0 {
			i = slices.IndexFunc(steps, func(s step) bool { return s.size == gone.size })
		}
		if i >= 0 {
			steps = slices.Delete(steps, i, i+1)
		}
	}
	a.steps, a.taken = steps, nil
}

func (d *demand) timeOn(h *host, size time.Duration) time.Duration {
	return proto.Scaled(size, d.aims.scale/h.Speed())
}

// stepFor is the step that a free slot of a worker should take, or -1: its own next one, or else the last
// to end of those that it would finish sooner, at no loss to the job's other aims.
func (d *demand) stepFor(now proto.Time, h *host) int {
	best, latest := -1, now
	for i, s := range d.advice.steps {
		if s.host == h {
			return i
		}
		end := s.end + max(0, now-s.start)
		worse := d.aims.thrifty() && h.Price() > s.host.Price() || d.aims.qos.Reliability > 0 && h.Failure() > s.host.Failure()
		if end > latest && !worse && now+d.timeOn(h, s.size) < end {
			best, latest = i, end
		}
	}
	return best
}

// accepts reports whether a demand's advice lets it have a vacancy. The guaranteed share is for
// when short work leaves no slot free, which no plan foresees.
func (d *demand) accepts(now proto.Time, h *host, kind vacancy) bool {
	switch {
	case d.advice == nil:
		return true
	case kind == guaranteedSlot && d.flows():
		return h.vacant[freeSlot] == 0 && h.hidden() > 0
	case kind == guaranteedSlot:
		return h.vacant[freeSlot] == 0 && (!d.aims.choosy() || d.stepFor(now, h) >= 0)
	}
	return d.stepFor(now, h) >= 0
}
