package owner

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// A worker says that it is sought only once narrow work has found it full, and what filled it may run
// for hours. So each scheduler also looks ahead, taking its own tasks as a sample of the cluster's.
// If narrow work alone would load a worker as much as all work loads the average one, other work
// passes it over; if half as much, half of the time.
const scarcityInterval = 250 * time.Millisecond

type scarcities struct {
	narrowSeen bool // since they were last all zero
	measureAt  proto.Time
}

// spared reports whether work with a choice should go elsewhere this time.
func (v *workerView) spared(rng *rand.Rand) bool {
	return v.occupancy.Sought || v.scarcity > 0 && rng.Float32() < v.scarcity
}

// measureScarcity is called before a pool is sampled. It costs nothing while no work is narrow.
func (s *Scheduler) measureScarcity(now proto.Time, sampled *pool) {
	f := &s.fleet
	if f.narrowSeen = f.narrowSeen || f.narrow(sampled); !f.narrowSeen || now < f.measureAt {
		return
	}
	f.narrowSeen, f.measureAt = false, now+max(scarcityInterval, s.passInterval())
	for _, g := range s.groups {
		if g.queue != nil {
			g.pool.load += g.ready + (g.job.Counts.Running+len(g.job.groups)-1)/len(g.job.groups)
		}
	}
	for _, v := range f.workers {
		v.scarcity = 0
	}
	var mean float32 // of the slots' loads
	for _, p := range f.pools {
		load, narrow := float32(p.load)/float32(max(1, p.places)), f.narrow(p)
		if p.load = 0; load == 0 {
			continue
		}
		f.narrowSeen = f.narrowSeen || narrow
		for n := range p.members.all() {
			v := f.index.workers[n]
			if mean += load * float32(v.slots) / float32(f.slots); narrow {
				v.scarcity += load
			}
		}
	}
	for _, v := range f.workers {
		if v.scarcity > 0 {
			v.scarcity /= mean
		}
	}
}

// Plans fill the fast workers with long tasks, which would leave short ones the slow workers. So a
// task that is worth a hand-back or two is carried to the fastest of several places.
const (
	choiceRoundTrips = 20
	drawsPerChoice   = 16
	mostChoices      = 256
)

// slowestFor is the speed from which a sample has enough places that seem free, or zero for any.
func (s *Scheduler) slowestFor(g *group, needed int) float64 {
	if g.job.estimate.Mean() < choiceRoundTrips*s.roundTrip || needed > mostChoices {
		return 0
	}
	var speeds []float64
	p, draws := g.pool, drawsPerChoice*needed
	for v, place := range s.fleet.samplerOf(p).Draw(s.rng) {
		if draws--; draws < 0 {
			break
		}
		if p.has(v, place) && v.usable() && g.backlog.allows(v) && g.offeredIn().at(v).want.Total() == 0 &&
			place >= p.underLong(v)+v.own && place < p.placesIn(v, v.slotsFor(g.lane)) {
			speeds = append(speeds, v.speed())
		}
	}
	if len(speeds) <= needed {
		return 0
	}
	slices.Sort(speeds)
	return speeds[len(speeds)-needed]
}
