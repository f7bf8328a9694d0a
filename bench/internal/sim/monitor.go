package sim

import (
	"reflect"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// machine is what a worker runs on, and what its tasks hold there by the simulator's own count.
type machine struct {
	*workload.Node
	id          proto.NodeID
	rack        int
	speed, cost float64
	lends       bool
	share       hybrid.Share
	holds       job.Resources
	busy        int  // slots
	long        int  // those of them that long tasks use
	unseen      int  // and those of all tasks whose jobs were not seen to be short
	outranked   bool // the task that is starting has a higher priority than some that runs, so it may be a guest though it is long
}

func (m *machine) takes(length time.Duration) time.Duration {
	if m.speed == 1 {
		return length
	}
	return time.Duration(min(float64(length)/m.speed, float64(Horizon)/4))
}

func (m *machine) generalSlots() int { return m.Slots - m.share.Reserved }

func (m *machine) mostTasks() int {
	if m.lends {
		return 2 * m.Slots
	}
	return m.Slots
}

func (m *machine) mostHeld() job.Resources {
	if cpu := m.Resources.Of(job.CPU); m.lends && cpu > 0 {
		return m.Resources.With(job.CPU, 2*cpu)
	}
	return m.Resources
}

// park counts an attempt as stopped (by is 1) or as going on (by is -1). It keeps all but its slot and its CPU.
func (m *machine) park(a *worker.Attempt, by int) {
	m.occupy(a, -by)
	m.hold(job.Resources{}.With(job.CPU, a.Resources().Of(job.CPU)), -by)
}

func (m *machine) hold(resources job.Resources, by int) { m.holds = m.holds.Plus(resources, by) }

func (m *machine) occupy(a *worker.Attempt, by int) {
	m.busy += by
	if a.Lane == proto.LongLane {
		m.long += by
	}
	if a.Lane != proto.ShortLane {
		m.unseen += by
	}
}

// monitor watches the messages and the slots of a run, with or without faults.
type monitor struct {
	*clock
	jobs  []workload.Job
	sent  map[reflect.Type]*int
	cost  float64
	meter *meter // nil for a plain workload
}

func (m *monitor) count(message proto.Message) {
	kind := reflect.TypeOf(message)
	count := m.sent[kind]
	if count == nil {
		count = new(int)
		m.sent[kind] = count
	}
	*count++
}

func (m *monitor) forgetMessages() { clear(m.sent) }

func (m *monitor) arrive(number int) {
	m.noteProgress()
	if m.meter != nil {
		m.meter.arrive(number)
	}
}

// start gives an attempt its slot and pays for it, and returns how long it takes. Only a long task's
// start is held against the reserve, since one that runs may outlast the share that let it start.
func (m *monitor) start(on *machine, a *worker.Attempt, number int) time.Duration {
	on.occupy(a, 1)
	if on.busy > on.mostTasks() || a.Lane == proto.LongLane && on.long > on.generalSlots() && !on.outranked {
		m.fail("worker %d is overbooked: %d tasks in %d slots, %d long ones in %d", on.id, on.busy, on.Slots, on.long, on.generalSlots())
	}
	if a.Lane != proto.ShortLane && on.unseen > on.Slots+on.share.Stated {
		m.fail("worker %d gives work that was not seen to be short a slot that is kept from it: %d in %d", on.id, on.unseen, on.Slots+on.share.Stated)
	}
	if m.meter != nil {
		m.meter.start(on, number, a.ID.Index)
	}
	length := on.takes(m.jobs[number].Tasks[a.ID.Index])
	m.cost += on.cost * length.Seconds()
	return length
}

func (m *monitor) stop(on *machine, a *worker.Attempt, number int, succeeded bool) {
	m.noteProgress()
	on.occupy(a, -1)
	if m.meter != nil {
		m.meter.stop(on, number, a.ID.Index, succeeded)
	}
}

func (m *monitor) report(r *Result) {
	r.Cost, r.Messages = m.cost, map[string]int{}
	for kind, count := range m.sent {
		r.Messages[kind.Elem().Name()] = *count
	}
	if m.meter != nil {
		m.meter.report(r)
	}
}
