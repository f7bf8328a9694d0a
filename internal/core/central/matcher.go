package central

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/plan"
)

// matcher is the central of the pooled protocol. It holds each demand until a worker has room for it.
type matcher struct {
	hosts   *hosts
	demands *demands
	owners  *owners
	planner *planner
}

// onDemand replaces the group's earlier demand, and withdraws it if no task is left.
func (m *matcher) onDemand(now proto.Time, from proto.NodeID, message *proto.Demand, out *proto.Mail) {
	for _, found := range message.News {
		changed := m.hosts.fleet.SetRecord(found.Worker, found.Record)
		if changed {
			m.planner.workersChanged(now)
		}
	}
	key := demandKey{from, message.Group}
	old := m.demands.byKey[key]
	if old != nil {
		m.demands.drop(old)
	}
	if message.Tasks <= 0 {
		m.planner.withdrawn(now, old)
		return
	}
	d := m.demands.add(now, key, message)
	if message.Reads != nil && m.planner.name == plan.Flow && wellFormed(message.Reads) {
		m.takeReads(now, d, old, message.Reads, out)
	}
	if old == nil {
		m.hosts.press(d.pool, d.tasks)
	}
	m.planner.consider(now, d, old)
	m.demands.setTasks(d, d.tasks)
	m.seek(now, d, out)
}

func (m *matcher) onDeclined(now proto.Time, p *proto.Place, out *proto.Mail) {
	d := m.demands.byKey[demandKey{p.Owner, p.Group}]
	if d == nil || p.Tasks <= 0 {
		return
	}
	if p.Task > 0 && d.reading != nil && !d.reading.putBack(p.Task-1) {
		return // a newer list counts it already, or no longer has it
	}
	m.demands.setTasks(d, d.tasks+p.Tasks)
	if d.advice != nil {
		d.aims.putBack(p.Mean)
		m.planner.replanAt(now)
	}
	m.seek(now, d, out)
}

// seek places a demand at the workers that are known to have room, those that spoke last first.
func (m *matcher) seek(now proto.Time, d *demand, out *proto.Mail) {
	if d.advice != nil {
		m.follow(now, d, out)
	} else if d.kind.Sized() || m.hosts.pressed || m.planner.weighsWorkers() {
		m.pack(now, d, out)
	}
	for kind := range vacancyKinds {
		if d.advice != nil && (kind == freeSlot || len(d.advice.steps) == 0 && !d.flows()) {
			continue
		}
		vacant := m.hosts.vacant[kind]
		i := len(vacant)
		for ; i > 0 && d.left(kind) > 0; i-- {
			if h := vacant[i-1]; d.fits(h, kind) > 0 && d.accepts(now, h, kind) {
				m.place(now, d, h, kind, out)
			}
		}
		m.hosts.dropFull(kind, i)
	}
}

// follow places the steps of a plan whose own workers have room.
func (m *matcher) follow(now proto.Time, d *demand, out *proto.Mail) {
	for i := 0; i < len(d.advice.steps) && d.tasks > 0; {
		if h := d.advice.steps[i].host; d.fits(h, freeSlot) > 0 {
			m.place(now, d, h, freeSlot, out) // which takes this step, the worker's first
		} else {
			i++
		}
	}
}

// release lets a demand take any slot.
func (m *matcher) release(now proto.Time, d *demand, out *proto.Mail) {
	if d.advice != nil {
		m.demands.release(d)
		m.seek(now, d, out)
	}
}

// fill gives a worker's room to the best-ranked demands that it can serve.
func (m *matcher) fill(now proto.Time, h *host, out *proto.Mail) { m.give(now, h, true, out) }

// give does that. Fresh room has not been seen by any plan.
func (m *matcher) give(now proto.Time, h *host, fresh bool, out *proto.Mail) {
	for kind := range vacancyKinds {
		for h.vacant[kind] > 0 && h.Usable() {
			best := m.planner.bestAdvised(now, h, kind, m.demands.bestFor(h, kind))
			if fresh && kind == freeSlot && m.planner.keepForFlow(now, h, best) {
				return
			}
			if best == nil || best.left(kind) == 0 {
				if kind == freeSlot {
					m.planner.slotUnused(now)
				}
				return
			}
			m.place(now, best, h, kind, out)
		}
	}
}

func (m *matcher) place(now proto.Time, d *demand, h *host, kind vacancy, out *proto.Mail) {
	tasks, size := min(d.left(kind), d.fits(h, kind)), time.Duration(0)
	switch {
	case kind == guaranteedSlot:
		d.backups -= tasks
	case d.advice != nil:
		tasks, size = 1, m.planner.takeStep(now, d, h)
		h.outlook.notePlaced(now, d.kind.Width(), d.timeOn(h, size), d.work.Priority)
		m.demands.setTasks(d, d.tasks-1)
	default:
		h.outlook.notePlaced(now, tasks*d.kind.Width(), proto.Scaled(d.work.Mean, 1/h.Speed()), d.work.Priority)
		m.demands.setTasks(d, d.tasks-tasks)
	}
	h.take(d.kind, kind, tasks)
	out.Send(h.ID, &proto.Place{Owner: d.owner, Group: d.group, Tasks: tasks, Guaranteed: kind == guaranteedSlot, Mean: size, Kind: d.kind})
	if d.left(kind) == 0 {
		m.owners.tell(d.owner, &proto.Placed{Group: d.group}, out)
	}
}
