package central

import (
	"slices"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/probe"
)

type demandKey struct {
	owner proto.NodeID
	group proto.GroupID
}

// demand is a group's long tasks. It is kept at zero, in case a placement is declined.
type demand struct {
	demandKey
	work  fleet.Work
	pool  *fleet.Pool
	kind  *proto.Kind
	tasks int // that are not placed
	// backups is how many placements in guaranteed shares are left. Those may wait for their
	// slots, so they do not count against tasks: a slot that frees elsewhere must still be offered.
	backups int
	aims    aims
	advice  *advice  // nil while it takes any slot
	reading *reading // nil unless its owner lists what its tasks read
	round   int      // the last round of planning that it was in
	rank    probe.Rank
	place   pq.Place
}

func (d *demand) Place() *pq.Place { return &d.place }

func (d *demand) Before(other *demand) bool {
	if d.rank != other.rank {
		return d.rank.Before(other.rank)
	}
	return d.owner < other.owner || d.owner == other.owner && d.group < other.group
}

// left is how many more placements it takes in a kind of vacancy.
func (d *demand) left(kind vacancy) int {
	if kind != guaranteedSlot {
		return d.tasks
	}
	if _, opportunistic := proto.RealTenant(d.kind.TenantName()); opportunistic {
		return 0
	}
	return min(d.tasks, d.backups)
}

// fits is how many of its tasks a worker has a kind of vacancy for.
func (d *demand) fits(h *host, kind vacancy) int {
	if !d.pool.Admits(h.Worker) {
		return 0
	}
	return h.vacanciesFor(d.kind, kind)
}

func kindOf(m *proto.Demand) *proto.Kind {
	if len(m.Need.Size) == 0 && m.Tenant == "" && m.Weight == 1 {
		return nil
	}
	kind := m.Need.Kind()
	kind.Tenant, kind.Weight = m.Tenant, m.Weight
	return &kind
}

// demands is all of them. It keeps in order those that take any slot.
type demands struct {
	fleet   *fleet.Fleet
	byKey   map[demandKey]*demand
	byPool  map[*fleet.Pool]*poolDemands
	catalog fleet.Catalog[*poolDemands]
}

// poolDemands is the demands for one pool that take any slot. There is at least one.
type poolDemands struct {
	queue pq.Queue[*demand]
	entry fleet.Entry[*poolDemands]
}

func (p *poolDemands) Before(other *poolDemands) bool {
	return p.queue.First().Before(other.queue.First())
}
func (p *poolDemands) Bounds() fleet.Bounds { return p.queue.First().pool.Bounds(nil) }

func newDemands(f *fleet.Fleet) demands {
	return demands{fleet: f, byKey: map[demandKey]*demand{}, byPool: map[*fleet.Pool]*poolDemands{}}
}

// add must be followed by setTasks.
func (ds *demands) add(now proto.Time, key demandKey, m *proto.Demand) *demand {
	p := ds.fleet.Pool(m.Need)
	p.Use(1)
	d := &demand{
		demandKey: key, pool: p, kind: kindOf(m), tasks: m.Tasks, backups: m.Tasks, aims: aimsOf(now, m.Aims),
		work: fleet.Work{Priority: m.Priority, Arrival: now - m.Age, Class: hybrid.Long, Mean: m.Mean, Deadline: m.Deadline, Pool: p},
	}
	ds.byKey[key] = d
	return d
}

func (ds *demands) drop(d *demand) {
	ds.setQueued(d, false)
	d.pool.Use(-1)
	if d.advice != nil {
		d.advice.demand = nil
	}
	delete(ds.byKey, d.demandKey)
}

func (ds *demands) forget(owners func(proto.NodeID) bool) {
	for _, d := range ds.byKey {
		if owners(d.owner) {
			ds.drop(d)
		}
	}
}

func (ds *demands) setTasks(d *demand, tasks int) {
	d.tasks = tasks
	if tasks > 0 {
		d.rank = ds.fleet.Rank(d.work, tasks)
	}
	ds.setQueued(d, tasks > 0 && d.advice == nil)
}

// hold keeps a demand that has no plan from taking any slot.
func (ds *demands) hold(d *demand) {
	if d.advice == nil {
		d.advice = &advice{demand: d}
		ds.setQueued(d, false)
	}
}

// release lets a demand that was held take any slot.
func (ds *demands) release(d *demand) {
	d.advice.demand, d.advice = nil, nil
	ds.setTasks(d, d.tasks)
}

func (ds *demands) setQueued(d *demand, queued bool) {
	p := ds.byPool[d.pool]
	if p == nil {
		p = &poolDemands{}
		ds.byPool[d.pool] = p
	}
	ds.catalog.Remove(&p.entry)
	if queued {
		p.queue.Set(d)
	} else {
		p.queue.Remove(d)
	}
	if p.queue.Len() > 0 {
		ds.catalog.Add(&p.entry, p)
	} else {
		delete(ds.byPool, d.pool)
	}
}

// waiting is those that have tasks, by rank.
func (ds *demands) waiting() []*demand {
	waiting := make([]*demand, 0, len(ds.byKey))
	for _, d := range ds.byKey {
		if d.tasks > 0 {
			waiting = append(waiting, d)
		}
	}
	slices.SortFunc(waiting, func(a, b *demand) int {
		if a.Before(b) {
			return -1
		}
		return 1
	})
	return waiting
}
