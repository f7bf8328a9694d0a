package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/probe"
)

// workerView is a worker as one scheduler knows it. What sampling reads comes first, and is
// copied out of the info, since in a large cluster each pointer followed misses the cache.
type workerView struct {
	slots int
	own   int // this scheduler's attempts there, long ones aside
	proto.WorkerStatus
	overdue      bool // its link has gone quiet
	gone         bool
	scarcity     float32 // the odds that work with a choice passes it over
	drawn, carry int     // scratch, in one round of probes
	told         telling // of the plain backlog
	occupancy    proto.Occupancy

	id          proto.NodeID
	number      int // in the index
	attempts    int // own, with the long ones and those that are stopping
	info        *proto.WorkerInfo
	withheldFor []*group
	stopping    map[proto.AttemptID]stopping
	unlinked    proto.Time   // when its link closed
	awaited     proto.Time   // until when, while it is absent
	record      proto.Record // the latest that any owner has found
	*measured                // nil until a long task of this scheduler has ended there

	// The central's.
	vacant          [2]int  // slots for long tasks, by kind of vacancy
	queued          [2]bool // in central.vacant
	vacantResources job.Resources
	pressure        float64 // how much recent long work could use only such workers
	longTasks       int     // when it places at once
	longUntil       proto.Time
	placedFor       []proto.NodeID // the owners whose placements went there
	outlook
}

func (v *workerView) general() int { return v.slots - v.Reserved }

func (v *workerView) usable() bool { return !v.Draining && !v.overdue && !v.gone }

// slotsFor is how many of its slots a lane may ever take. They are the lowest-numbered.
func (v *workerView) slotsFor(lane proto.Lane) int {
	return proto.Room{Slots: v.slots, General: v.general(), Pilots: v.general() + v.Pilots}.ForLane(lane)
}

// pool is the workers that meet one need. It samples places: room for one task of its size.
type pool struct {
	need    proto.Need
	size    *proto.Kind // nil for a slot and nothing else
	members set
	workers int
	places  int
	sampler *probe.Sampler[*workerView] // nil if it draws from the fleet's
	general int                         // the places outside the reserve
	users   int                         // queues, groups and demands
	load    int                         // scratch: the tasks that run or wait
	demands pq.Queue[*demand]
	entry   entry[*pool] // in the central's catalog, while it has demands
	*pace
}

// pace is the time of a function's recent tasks, to tell the tiny ones. Its pools share it.
type pace struct{ mean time.Duration }

// Before orders pools by their first demands.
func (p *pool) Before(other *pool) bool { return p.demands.First().Before(other.demands.First()) }

func (p *pool) admits(v *workerView) bool { return !v.gone && p.members.has(v.number) }

// placesIn is how many tasks fit so many of a worker's slots.
func (p *pool) placesIn(v *workerView, slots int) int {
	if p.size == nil {
		return slots
	}
	return p.size.Fits(slots, v.info.Resources)
}

// underLong is how many of a worker's places gossip shows to be taken by long tasks.
func (p *pool) underLong(v *workerView) int {
	if p.size == nil || v.occupancy.Long == 0 {
		return v.occupancy.Long
	}
	return p.sizedUnderLong(v)
}

func (p *pool) sizedUnderLong(v *workerView) int {
	return p.placesIn(v, v.slots) - p.size.Fits(v.slots-v.occupancy.Long, v.info.Resources.Plus(v.occupancy.Held, -1))
}

func (p *pool) add(v *workerView) {
	p.members.add(v.number)
	p.workers++
	p.places += p.placesIn(v, v.slots)
	p.general += p.placesIn(v, v.general())
	if p.sampler != nil {
		p.sampler.Add(v, p.placesIn(v, v.slots))
	}
}

// fleet is the workers that a scheduler is linked to.
type fleet struct {
	byID      map[proto.NodeID]*workerView
	workers   []*workerView
	index     index
	slots     int
	sampler   probe.Sampler[*workerView] // of all slots
	resources job.Resources
	byNeed    map[proto.NeedKey]*pool
	pools     []*pool
	paces     map[string]*pace // by function
	version   uint64           // rises when a worker comes or goes
	scarcities

	kinds map[traits]int
	power float64 // the sum of the slots' speeds
	long  int     // slots that gossip shows to be taken by long tasks
}

func newFleet() fleet {
	return fleet{byID: map[proto.NodeID]*workerView{}, byNeed: map[proto.NeedKey]*pool{}, paces: map[string]*pace{}, kinds: map[traits]int{}, version: 1}
}

// narrow reports whether a pool is so small a part of the fleet that other work should give way.
func (f *fleet) narrow(p *pool) bool { return 2*p.workers <= len(f.workers) }

func (f *fleet) pool(need proto.Need) *pool {
	key := need.Key()
	if p := f.byNeed[key]; p != nil {
		return p
	}
	if f.paces[need.Func] == nil {
		f.paces[need.Func] = &pace{mean: proto.Never}
	}
	p := &pool{need: need, pace: f.paces[need.Func]}
	if kind := need.Kind(); len(need.Size) > 0 || kind.Sized() {
		p.size = &kind
	}
	for n := range f.index.filter(&need).all() {
		if v := f.index.workers[n]; !slices.Contains(need.Avoid, v.id) {
			p.add(v)
		}
	}
	f.byNeed[key] = p
	f.pools = append(f.pools, p)
	return p
}

// A sampler has an entry for each place, so thousands of wide pools cannot each have one. Beyond
// ownSamplers pools, one that has a place for every sparsest slots draws from the fleet's.
const (
	ownSamplers = 64
	sparsest    = 32
)

// has reports whether a place that was drawn for the pool is its own.
func (p *pool) has(v *workerView, place int) bool {
	return p.sampler != nil || p.admits(v) && place < p.placesIn(v, v.slots)
}

// samplerOf has the pool's places, and maybe others.
func (f *fleet) samplerOf(p *pool) *probe.Sampler[*workerView] {
	if p.sampler == nil {
		if len(f.pools) > ownSamplers && p.places*sparsest >= f.slots {
			return &f.sampler
		}
		p.sampler = &probe.Sampler[*workerView]{}
		for n := range p.members.all() {
			v := f.index.workers[n]
			p.sampler.Add(v, p.placesIn(v, v.slots))
		}
	}
	return p.sampler
}

func (f *fleet) add(v *workerView) {
	f.byID[v.id] = v
	f.version++
	f.workers = append(f.workers, v)
	f.index.add(v)
	f.tally(v, 1)
	f.sampler.Add(v, v.slots)
	f.slots, f.resources = f.slots+v.slots, f.resources.Plus(v.info.Resources, 1)
	for _, p := range f.pools {
		if v.info.Admits(&p.need) {
			p.add(v)
		}
	}
}

func (f *fleet) setStatus(v *workerView, status proto.WorkerStatus) {
	for _, p := range f.pools {
		if p.admits(v) {
			p.general += p.placesIn(v, v.slots-status.Reserved) - p.placesIn(v, v.general())
		}
	}
	v.WorkerStatus = status
}

func (f *fleet) remove(v *workerView) {
	for _, p := range f.pools {
		if p.admits(v) {
			p.members.remove(v.number)
			p.workers--
			p.places -= p.placesIn(v, v.slots)
			p.general -= p.placesIn(v, v.general())
			if p.sampler != nil {
				p.sampler.Remove(v)
			}
		}
	}
	v.gone = true
	f.version++
	delete(f.byID, v.id)
	f.workers = slices.DeleteFunc(f.workers, func(other *workerView) bool { return other == v })
	f.index.remove(v)
	f.tally(v, -1)
	f.sampler.Remove(v)
	f.slots, f.resources = f.slots-v.slots, f.resources.Plus(v.info.Resources, -1)
}
