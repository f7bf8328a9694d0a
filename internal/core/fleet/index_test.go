package fleet

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// TestIndexAgreesWithEachWorker asks for new pools and for old ones, while workers come and go.
func TestIndexAgreesWithEachWorker(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, rng *rand.Rand) {
		f := New(0)
		for id := proto.NodeID(1); id <= 200; id++ {
			f.Add(randomWorker(rng, id), proto.WorkerStatus{})
			for len(f.workers) > 0 && rng.IntN(5) == 0 {
				f.Remove(0, pick(rng, f.workers...))
			}
			checkPool(t, rng, f, f.Pool(proto.Need{
				Func: pick(rng, "", "f", "g", "h"), Require: randomConstraints(rng), Prefer: randomConstraints(rng),
				Size: randomSize(rng), Avoid: pick(rng, nil, []proto.NodeID{id - 3, id + 3}),
			}))
			checkPool(t, rng, f, pick(rng, f.pools...))
		}
	})
}

func checkPool(t *testing.T, rng *rand.Rand, f *Fleet, p *Pool) {
	drawn, want, places := map[*Worker]int64{}, map[*Worker]int64{}, int64(0)
	for v, place := range f.SamplerOf(p).Draw(rng) {
		if p.Has(v, place) {
			drawn[v]++
		}
	}
	for _, v := range f.workers {
		if p.Admits(v) != v.Info.Admits(&p.Need) {
			t.Fatalf("%+v is misjudged for %+v", v.Info, p.Need)
		}
		if p.Admits(v) {
			want[v] = int64(v.Slots)
			for _, a := range p.Need.Size {
				want[v] = min(want[v], v.Info.Amount(a.Name)/a.Count)
				if a.Name == job.GPU && a.Count < job.Whole {
					want[v] = min(want[v], v.Info.Amount(a.Name)/job.Whole*(job.Whole/a.Count))
				}
			}
			places += want[v]
		}
	}
	if !maps.Equal(drawn, want) || p.Workers() != len(want) || p.Places() != int(places) {
		t.Fatalf("the pool of %+v has %d places on %d workers, and these were drawn: %v; want %v", p.Need, p.Places(), p.Workers(), drawn, want)
	}
}
