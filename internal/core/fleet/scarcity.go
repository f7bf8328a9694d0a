package fleet

import (
	"iter"
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Work that fits few workers needs other work to leave those alone. A worker says that it is sought only
// once such narrow work has found it full, and what filled it may run for hours. So each scheduler also
// looks ahead, and takes its own tasks as a sample of the cluster's. If narrow work alone would load a worker
// as much as all work loads the average one, other work passes it over; if half as much, half of the time.
const scarcityInterval = 250 * time.Millisecond

type scarcity struct {
	wanted    bool // there has been narrow work since every worker's scarcity was last zero
	measureAt proto.Time
}

// PassedOver draws whether work with a choice should go elsewhere this time.
func (v *Worker) PassedOver(rng *rand.Rand) bool {
	return v.occupancy.Sought || v.scarcity > 0 && rng.Float32() < v.scarcity
}

// NoteSampling is called before a pool is sampled. It says whether to call MeasureScarcity first.
func (f *Fleet) NoteSampling(now proto.Time, p *Pool) (measure bool) {
	f.scarcity.wanted = f.scarcity.wanted || f.Narrow(p)
	return f.scarcity.wanted && f.scarcity.measureAt <= now
}

// MeasureScarcity takes how many tasks run or wait in each pool, and is not asked for again during a pause.
func (f *Fleet) MeasureScarcity(now proto.Time, pause time.Duration, loads iter.Seq2[*Pool, int]) {
	f.scarcity = scarcity{measureAt: now + max(scarcityInterval, pause)}
	for p, tasks := range loads {
		p.load += tasks
	}
	for _, v := range f.workers {
		v.scarcity = 0
	}
	var mean float32 // of the slots' loads
	for _, p := range f.pools {
		if p.load == 0 {
			continue
		}
		load, narrow := float32(p.load)/float32(max(1, p.places)), f.Narrow(p)
		p.load = 0
		f.scarcity.wanted = f.scarcity.wanted || narrow
		for v := range f.Members(p) {
			mean += load * float32(v.Slots) / float32(f.slots)
			if narrow {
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
