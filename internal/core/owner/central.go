package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/probe"
)

// The kinds of vacancy, in the order in which they are used.
const (
	freeSlot = iota
	guaranteedSlot
)

// central decides where long tasks go. All its state is soft: owners and workers rebuild it.
type central struct {
	owner      *Scheduler
	demands    map[demandKey]*demand
	pools      catalog[*pool]   // those with demands that take any slot
	vacant     [2][]*workerView // by kind; an entry may have been used up since
	mapVersion uint64
	pressed    int  // demands so far
	steers     bool // some worker has pressure
	planning
}

type demandKey struct {
	owner proto.NodeID
	group proto.GroupID
}

// demand is a group's long tasks. It is kept at zero, in case a placement is declined.
type demand struct {
	demandKey
	// backups is how many placements in guaranteed shares are left. Those may wait for their
	// slots, so they do not count against tasks: a slot that frees elsewhere must still be offered.
	backups int
	kind    *proto.Kind
	ranked
	aims
	advice *advice // nil while it takes any slot
	turn   int     // the last round of planning that it was in
	rank   probe.Rank
	place  pq.Place
}

func (d *demand) Place() *pq.Place { return &d.place }

func (d *demand) Before(other *demand) bool {
	if d.rank != other.rank {
		return d.rank.Before(other.rank)
	}
	return d.owner < other.owner || d.owner == other.owner && d.group < other.group
}

// left is how many more placements it takes in a kind of vacancy.
func (d *demand) left(kind int) int {
	if kind == guaranteedSlot {
		return min(d.tasks, d.backups)
	}
	return d.tasks
}

// fits is how many of its tasks a worker has a kind of vacancy for. A guaranteed slot is no use
// to a sized task, which has workers withhold for it instead.
func (d *demand) fits(v *workerView, kind int) int {
	if !d.pool.admits(v) {
		return 0
	}
	return v.vacanciesFor(d.kind, kind)
}

func (v *workerView) vacanciesFor(size *proto.Kind, kind int) int {
	if !v.usable() || kind == guaranteedSlot && size.Sized() {
		return 0
	}
	return size.Fits(v.vacant[kind], v.vacantResources)
}

func kindOf(m *proto.Demand) *proto.Kind {
	if len(m.Need.Size) == 0 && m.Tenant == "" && m.Weight == 1 {
		return nil
	}
	kind := m.Need.Kind()
	kind.Tenant, kind.Weight = m.Tenant, m.Weight
	return &kind
}

func (c *central) onDemand(now proto.Time, from proto.NodeID, m *proto.Demand, out *Outbox) {
	if !c.owner.policy.Pooled {
		c.placeAtOnce(now, from, m, out)
		return
	}
	key := demandKey{from, m.Group}
	for _, found := range m.News {
		c.owner.setRecord(now, found.Worker, found.Record)
	}
	var advice *advice
	old := c.demands[key]
	if old != nil {
		advice = old.advice
		c.drop(old)
	}
	if m.Tasks <= 0 {
		if advice != nil && c.leftOut {
			c.replanAt(now) // another can have its place in the plans
		}
		return
	}
	d := &demand{demandKey: key, backups: m.Tasks, kind: kindOf(m), aims: aimsOf(now, m.Aims), ranked: ranked{
		priority: m.Priority, arrival: now - m.Age, class: hybrid.Long, mean: m.Mean, deadline: m.Deadline, pool: c.owner.fleet.pool(m.Need),
	}}
	if old == nil {
		c.press(d.pool, m.Tasks)
		c.traffic.lastDemand, c.traffic.unmeasured = now, true
	} else {
		d.turn = old.turn
	}
	d.pool.users++
	c.demands[key] = d
	d.tasks = m.Tasks
	c.consider(now, d, advice)
	c.setTasks(d, m.Tasks)
	c.seek(now, d, out)
}

func (c *central) drop(d *demand) {
	c.setQueued(d, false)
	if d.pool.users--; d.advice != nil {
		d.advice.demand = nil
	}
	delete(c.demands, d.demandKey)
}

func (c *central) forget(owners func(proto.NodeID) bool) {
	for _, d := range c.demands {
		if owners(d.owner) {
			c.drop(d)
		}
	}
}

func (c *central) setTasks(d *demand, tasks int) {
	if d.tasks = tasks; tasks > 0 {
		d.rank = c.owner.rank(d.ranked)
	}
	c.setQueued(d, tasks > 0 && d.advice == nil)
}

// setQueued puts a demand in its place among those that take any slot, or takes it out.
func (c *central) setQueued(d *demand, queued bool) {
	p := d.pool
	if c.pools.remove(&p.entry); queued {
		p.demands.Set(d)
	} else {
		p.demands.Remove(d)
	}
	if p.demands.Len() > 0 {
		c.pools.add(&p.entry, p)
	}
}

// seek places a demand at the workers that are known to have room, those that spoke last first.
func (c *central) seek(now proto.Time, d *demand, out *Outbox) {
	if d.advice != nil {
		c.follow(now, d, out)
	} else if d.kind.Sized() || c.steers || c.weighs() {
		c.pack(now, d, out)
	}
	for kind, workers := range c.vacant {
		if d.advice != nil && (kind == freeSlot || len(d.advice.steps) == 0) {
			continue
		}
		i := len(workers)
		for ; i > 0 && d.left(kind) > 0; i-- {
			if v := workers[i-1]; d.fits(v, kind) > 0 && d.accepts(now, v, kind) {
				c.place(now, d, v, kind, out)
			}
		}
		left := slices.DeleteFunc(workers[i:], func(v *workerView) bool {
			v.queued[kind] = v.vacant[kind] > 0 && !v.gone
			return !v.queued[kind]
		})
		c.vacant[kind] = workers[:i+len(left)]
	}
}

func (c *central) onVacancy(now proto.Time, v *workerView, m *proto.Vacancy, out *Outbox) {
	if m.Occupancy != nil {
		c.owner.fleet.observe(v, *m.Occupancy)
	}
	v.noteVacancy(now, m)
	for kind, more := range [...]int{freeSlot: m.Free, guaranteedSlot: m.Guaranteed} {
		v.vacant[kind] = max(0, min(v.slots, v.vacant[kind]+more))
		if v.vacant[kind] > 0 && !v.queued[kind] {
			v.queued[kind] = true
			c.vacant[kind] = append(c.vacant[kind], v)
		}
	}
	if len(m.Resources) > 0 {
		sum := v.vacantResources.Plus(m.Resources, 1)
		v.vacantResources = sum.Plus(sum.Plus(v.info.Resources, -1), -1) // at most what it has
	}
	if p := m.Declined; p != nil && !c.owner.policy.Pooled {
		c.owner.tell(now, p.Owner, &proto.Placed{Group: p.Group}, out)
	} else if p != nil {
		if d := c.demands[demandKey{p.Owner, p.Group}]; d != nil && p.Tasks > 0 {
			c.setTasks(d, d.tasks+p.Tasks)
			c.onDeclined(now, d, p)
			c.seek(now, d, out)
		}
	}
	c.fill(now, v, out)
}

// fill gives a worker's room to the best-ranked demands that it can serve.
func (c *central) fill(now proto.Time, v *workerView, out *Outbox) {
	for kind := range v.vacant {
		for v.vacant[kind] > 0 && v.usable() {
			best := c.bestAdvised(now, v, kind, c.bestFor(v, kind))
			if best == nil || best.left(kind) == 0 {
				if kind == freeSlot && c.leftOut {
					c.replanAll(now)
				}
				return
			}
			c.place(now, best, v, kind, out)
		}
	}
}

func (c *central) place(now proto.Time, d *demand, v *workerView, kind int, out *Outbox) {
	tasks, size := min(d.left(kind), d.fits(v, kind)), time.Duration(0)
	if kind == freeSlot && d.advice != nil {
		tasks, size = 1, c.takeStep(now, d, v)
		v.notePlaced(now, d.kind.Width(), d.timeOn(v, size))
	} else if kind == freeSlot {
		v.notePlaced(now, tasks*d.kind.Width(), proto.Scaled(d.mean, 1/v.speed()))
	}
	v.vacant[kind] -= tasks * d.kind.Width()
	v.vacantResources = v.vacantResources.Plus(d.kind.Amounts(), -tasks)
	if kind == guaranteedSlot {
		d.backups -= tasks
	} else {
		c.setTasks(d, d.tasks-tasks)
	}
	out.Send(v.id, &proto.Place{Owner: d.owner, Group: d.group, Tasks: tasks, Guaranteed: kind == guaranteedSlot, Mean: size, Kind: d.kind})
	if d.left(kind) == 0 {
		c.owner.tell(now, d.owner, &proto.Placed{Group: d.group}, out)
	}
}

// placeAtOnce queues a reservation for each task at the worker with the least long work left.
func (c *central) placeAtOnce(now proto.Time, from proto.NodeID, m *proto.Demand, out *Outbox) {
	workers, p := c.owner.fleet.workers, c.owner.fleet.pool(m.Need)
	loads := make([]hybrid.Load, len(workers))
	for i, v := range workers {
		if v.usable() && p.admits(v) {
			loads[i] = hybrid.Load{Slots: p.placesIn(v, v.general()), Wait: max(0, v.longUntil-now)}
		}
	}
	placed, unplaced := hybrid.LeastLoaded(loads, m.Tasks, m.Mean), m.Tasks
	var longMap proto.LongMap
	for i, v := range workers {
		if placed[i] > 0 {
			v.longTasks, v.longUntil = v.longTasks+placed[i], now+loads[i].Wait
			unplaced -= placed[i]
			if !slices.Contains(v.placedFor, from) {
				v.placedFor = append(v.placedFor, from)
			}
		}
		if c.owner.policy.Refusals > 0 && v.longTasks >= v.slots && v.Reserved == 0 {
			longMap = append(longMap, v.id)
		}
	}
	slices.Sort(longMap)
	c.mapVersion++
	for i, v := range workers {
		if placed[i] > 0 {
			out.Send(v.id, &proto.Place{
				Owner: from, Group: m.Group, Tasks: placed[i], Siblings: m.Tasks, Mean: m.Mean, Map: longMap, MapVersion: c.mapVersion,
				Kind: kindOf(m),
			})
		}
	}
	if unplaced > 0 {
		c.owner.tell(now, from, &proto.Placed{Group: m.Group}, out)
	}
}

// workerDown warns the owners whose placements may have been lost with a worker's link.
func (c *central) workerDown(now proto.Time, v *workerView, out *Outbox) {
	for _, owner := range v.placedFor {
		c.owner.tell(now, owner, &proto.Placed{}, out)
	}
}

func (*central) onLongLoad(now proto.Time, v *workerView, m *proto.LongLoad) {
	v.longTasks, v.longUntil = m.Tasks, now+m.Work/time.Duration(max(1, v.general()))
}
