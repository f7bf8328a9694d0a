package owner

import (
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// TestIndexAgreesWithEachWorker asks for new pools and for old ones, while workers come and go.
func TestIndexAgreesWithEachWorker(t *testing.T) {
	forSeeds(t, 10, func(w *world) {
		f := newFleet()
		for id := firstWorker; id < firstWorker+200; id++ {
			info := w.randomWorker(id, false)
			f.add(&workerView{id: id, slots: info.Slots, info: &info})
			for len(f.workers) > 0 && w.oneIn(5) {
				f.remove(pick(w, f.workers...))
			}
			need := proto.Need{
				Func: pick(w, "", "f", "g", "h"), Require: w.randomConstraints(w.rng.IntN(3)), Prefer: w.randomConstraints(w.rng.IntN(3)),
				Size: w.randomSize(), Avoid: pick(w, nil, []proto.NodeID{id - 3, id + 3}),
			}
			checkPool(w, &f, f.pool(need))
			checkPool(w, &f, pick(w, f.pools...))
		}
	})
}

func checkPool(w *world, f *fleet, p *pool) {
	need, workers, places := &p.need, 0, int64(0)
	plan := &plannedTask{task: job.Task{Func: need.Func}, require: need.Require, size: map[string]int64{job.Slots: 1}}
	for _, a := range need.Size {
		plan.size[a.Name] = a.Count
	}
	drawn := map[*workerView]int64{}
	for v, place := range f.samplerOf(p).Draw(w.rng) {
		if p.has(v, place) {
			drawn[v]++
		}
	}
	for _, v := range f.workers {
		n := &node{info: *v.info}
		preferred := len(need.Prefer) == 0 || slices.ContainsFunc(need.Prefer, func(c job.Constraint) bool { return satisfies(v.info, c) })
		fits := n.couldRun(&job.Spec{}, plan) && preferred && !slices.Contains(need.Avoid, v.id)
		must(p.admits(v) == fits && v.info.Admits(need) == fits, "%+v is misjudged for %+v", v.info, need)
		if fits {
			room := int64(v.slots)
			for resource, count := range plan.size {
				room = min(room, n.has(resource)/count)
			}
			workers, places = workers+1, places+room
			must(drawn[v] == room, "%d of %d places were drawn", drawn[v], room)
		}
	}
	must(len(drawn) == workers, "workers outside the pool were drawn")
	must(p.workers == workers && p.places == int(places), "the pool of %+v miscounts its workers or places", need)
}
