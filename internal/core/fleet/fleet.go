// Package fleet is the workers as one scheduler knows them: which there are, which of them meet a need,
// and how they differ. The owner and the central of a scheduler share one Fleet.
package fleet

import (
	"errors"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

// A sampler has an entry for each place, so thousands of wide pools cannot each have one. Beyond
// ownSamplers pools, one that has a place for every sparsest slots draws from the fleet's.
const (
	ownSamplers = 64
	sparsest    = 32
)

// Fleet is the workers that a scheduler is linked to.
type Fleet struct {
	byID      map[proto.NodeID]*Worker
	workers   []*Worker
	index     index
	sampler   probe.Sampler[*Worker] // of all slots
	version   uint64                 // rises when a worker comes or goes
	roundTrip time.Duration

	byNeed   map[proto.NeedKey]*Pool
	pools    []*Pool
	paces    map[string]*time.Duration // by function
	scarcity scarcity

	slots        int
	resources    job.Resources
	kinds        map[traits]int
	power        float64 // the sum of the slots' speeds
	longSlots    int
	lendingSlots int
	statedSlots  int
	yielders     yielders
	outages      outages

	clock, agesAt proto.Time
	timed         bool
	providers     map[string]provider // by id
}

// New has no workers. The round trip stands in until they report what they measure.
func New(roundTrip time.Duration) *Fleet {
	return &Fleet{
		byID: map[proto.NodeID]*Worker{}, byNeed: map[proto.NeedKey]*Pool{}, paces: map[string]*time.Duration{}, kinds: map[traits]int{},
		version: 1, agesAt: proto.Never, roundTrip: roundTrip, yielders: yielders{workers: map[int]int{}, lowest: math.MaxInt},
	}
}

// Worker is nil unless it is linked.
func (f *Fleet) Worker(id proto.NodeID) *Worker { return f.byID[id] }

// Workers is all of them, in the order in which they came.
func (f *Fleet) Workers() []*Worker { return f.workers }

// Version rises when a worker comes or goes.
func (f *Fleet) Version() uint64 { return f.version }

// Slots is the sum of the workers'.
func (f *Fleet) Slots() int { return f.slots }

// Resources is the sum of the workers'.
func (f *Fleet) Resources() job.Resources { return f.resources }

// LongSlots is the sum of the workers'.
func (f *Fleet) LongSlots() int { return f.longSlots }

// MeanSpeed is that of a slot.
func (f *Fleet) MeanSpeed() float64 { return max(f.power/float64(max(1, f.slots)), job.MinSpeed) }

// Unequal reports whether the workers differ in speed, in cost or in what was measured of them.
func (f *Fleet) Unequal() bool { return len(f.kinds) > 1 }

// RoundTrip is the usual time to a worker and back.
func (f *Fleet) RoundTrip() time.Duration { return f.roundTrip }

// MeasureRoundTrip takes what a worker has measured.
func (f *Fleet) MeasureRoundTrip(sample time.Duration) {
	f.roundTrip = proto.Smooth(f.roundTrip, min(sample, proto.MaxClaimHold))
}

// Add enters a worker whose link has opened. It keeps the info, and does not change it.
func (f *Fleet) Add(info *proto.WorkerInfo, status proto.WorkerStatus) *Worker {
	v := &Worker{ID: info.ID, Slots: info.Slots, Info: info, status: status, linkedAt: f.clock}
	f.timed = f.timed || info.Stay > 0
	f.byID[v.ID] = v
	f.workers = append(f.workers, v)
	f.index.add(v)
	f.sampler.Add(v, v.Slots)
	f.count(v, 1)
	f.outages.noteUp(f.clock, v)
	for _, p := range f.pools {
		if info.Admits(&p.Need) {
			f.enrol(p, v)
		}
	}
	return v
}

// Remove takes out a worker whose link has closed. Its Number is given to another.
func (f *Fleet) Remove(now proto.Time, v *Worker) {
	for _, p := range f.pools {
		if p.Admits(v) {
			p.remove(v)
		}
	}
	v.gone, v.left = true, now
	delete(f.byID, v.ID)
	f.workers = slices.DeleteFunc(f.workers, func(other *Worker) bool { return other == v })
	f.index.remove(v)
	f.sampler.Remove(v)
	f.count(v, -1)
	f.outages.noteGone(now, v)
}

func (f *Fleet) count(v *Worker, by int) {
	f.version++
	f.slots += by * v.Slots
	f.resources = f.resources.Plus(v.Info.Resources, by)
	if v.Info.Lends {
		f.lendingSlots += by * v.Slots
	}
	f.statedSlots += by * v.status.Stated
	f.countOccupancy(v, by)
	f.countTraits(v, by)
}

func (f *Fleet) countTraits(v *Worker, by int) {
	traits := v.traits()
	f.kinds[traits] += by
	if f.kinds[traits] == 0 {
		delete(f.kinds, traits)
	}
	f.power += float64(by*v.Slots) * v.Speed()
}

// SetStatus takes what a worker says of its reserve, and of leaving.
func (f *Fleet) SetStatus(v *Worker, status proto.WorkerStatus) {
	for _, p := range f.pools {
		if p.Admits(v) {
			p.general += p.PlacesIn(v, v.Slots-status.Reserved) - p.PlacesIn(v, v.General())
		}
	}
	f.statedSlots += status.Stated - v.status.Stated
	v.status = status
}

// LendingSlots is those of the workers that lend, if the policy does.
func (f *Fleet) LendingSlots() int { return f.lendingSlots }

// StatedSlots is how many of those may be lent to work that has not been seen to be quick.
func (f *Fleet) StatedSlots() int { return f.statedSlots }

// Lowest is the lowest priority of a task that would give way to a higher one, or MaxInt if there is none.
func (f *Fleet) Lowest() int { return f.yielders.lowest }

func (f *Fleet) countOccupancy(v *Worker, by int) {
	f.longSlots += by * min(v.Slots, v.occupancy.Long)
	if v.occupancy.Yields {
		f.yielders.count(v.occupancy.Lowest, by)
	}
}

// SetOccupancy takes a worker's long tasks, unless a fresher copy has come another way.
func (f *Fleet) SetOccupancy(now proto.Time, v *Worker, occupancy proto.Occupancy) {
	if occupancy.Version > v.occupancy.Version {
		before := Worker{Slots: v.Slots, occupancy: v.occupancy}
		v.occupancy, v.heardAt = occupancy, now
		f.countOccupancy(v, 1) // first, so that a priority that stays is not looked for again
		f.countOccupancy(&before, -1)
	}
}

// SetRecord takes what some owner has measured of a worker, unless it is out of range.
func (f *Fleet) SetRecord(id proto.NodeID, r proto.Record) (changed bool) {
	v, valid := f.byID[id], r.Slower > -1 && r.Slower < mostOff*mostOff && r.Failure >= 0 && r.Failure <= 1
	if v == nil || v.record == r || !valid {
		return false
	}
	f.countTraits(v, -1)
	v.record = r
	f.countTraits(v, 1)
	return true
}

// Pool is the workers that meet a need. It is kept up to date until it is swept.
func (f *Fleet) Pool(need proto.Need) *Pool {
	key := need.Key()
	if p := f.byNeed[key]; p != nil {
		return p
	}
	if f.paces[need.Func] == nil {
		f.paces[need.Func] = new(proto.Never)
	}
	p := &Pool{Need: need, pace: f.paces[need.Func], shrinksAt: proto.Never}
	if kind := need.Kind(); len(need.Size) > 0 || kind.Sized() {
		p.Size = &kind
	}
	for n := range f.index.filter(&need).all() {
		if v := f.index.workers[n]; !slices.Contains(need.Avoid, v.ID) {
			f.enrol(p, v)
		}
	}
	f.byNeed[key] = p
	f.pools = append(f.pools, p)
	return p
}

// Members yields a pool's workers.
func (f *Fleet) Members(p *Pool) iter.Seq[*Worker] {
	return func(yield func(*Worker) bool) {
		for n := range p.members.all() {
			if !yield(f.index.workers[n]) {
				return
			}
		}
	}
}

// Narrow reports whether a pool is so small a part of the fleet that other work should give way on its workers.
func (f *Fleet) Narrow(p *Pool) bool { return 2*p.workers <= len(f.workers) }

// Sampler has every slot.
func (f *Fleet) Sampler() *probe.Sampler[*Worker] { return &f.sampler }

// SamplerOf has the pool's places, and maybe others, which [Pool.Has] tells apart.
func (f *Fleet) SamplerOf(p *Pool) *probe.Sampler[*Worker] {
	if p.sampler != nil {
		return p.sampler
	}
	if len(f.pools) > ownSamplers && p.places*sparsest >= f.slots {
		return &f.sampler
	}
	p.sampler = &probe.Sampler[*Worker]{}
	for v := range f.Members(p) {
		p.sampler.Add(v, p.PlacesIn(v, v.Slots))
	}
	return p.sampler
}

// Pools is how many are kept.
func (f *Fleet) Pools() int { return len(f.pools) }

// Sweep drops the pools that have no user.
func (f *Fleet) Sweep() {
	f.pools = slices.DeleteFunc(f.pools, func(p *Pool) bool { return p.users == 0 })
	maps.DeleteFunc(f.byNeed, func(_ proto.NeedKey, p *Pool) bool { return p.users == 0 })
	clear(f.paces)
	for _, p := range f.pools {
		f.paces[p.Need.Func] = p.pace
	}
}

// Audit counts afresh what the fleet keeps count of, given the users of each pool. Tests call it after every event.
func (f *Fleet) Audit(users map[*Pool]int) error {
	kinds, long := map[traits]int{}, 0
	for _, v := range f.workers {
		kinds[v.traits()]++
		long += min(v.Slots, v.occupancy.Long)
	}
	if !maps.Equal(kinds, f.kinds) || long != f.longSlots || len(f.pools) != len(f.byNeed) {
		return errors.New("the fleet miscounts its kinds of worker, its long tasks or its pools")
	}
	used := 0
	for _, p := range f.pools {
		general := 0
		for v := range f.Members(p) {
			general += p.PlacesIn(v, v.General())
		}
		if p.users != users[p] || p.general != general {
			return errors.New("a pool miscounts its users or its places")
		}
		used += min(1, p.users)
	}
	if used != len(users) {
		return errors.New("a pool was swept while it was in use")
	}
	return nil
}
