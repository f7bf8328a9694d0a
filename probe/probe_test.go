package probe_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/harrier-sched/harrier/probe"
)

func TestDrawYieldsEachSlotOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		slots := rapid.SliceOfN(rapid.IntRange(0, 5), 1, 8).Draw(t, "slots")
		removed := rapid.IntRange(0, len(slots)).Draw(t, "removed")
		var sampler probe.Sampler[int]
		var want, got [][2]int
		for worker, n := range slots {
			sampler.Add(worker, n)
			for number := 0; number < n && worker != removed; number++ {
				want = append(want, [2]int{worker, number})
			}
		}
		sampler.Remove(removed)
		for worker, number := range sampler.Draw(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))) {
			got = append(got, [2]int{worker, number})
		}
		slices.SortFunc(got, func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
		if !slices.Equal(got, want) || sampler.Len() != len(want) {
			t.Fatalf("drew %v of %d, want %v", got, sampler.Len(), want)
		}
	})
}

func TestDrawWeighsWorkersBySlots(t *testing.T) {
	var sampler probe.Sampler[string]
	sampler.Add("small", 1)
	sampler.Add("big", 3)
	rng, drawn := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	for range 4000 {
		for worker := range sampler.Draw(rng) {
			drawn[worker]++
			break
		}
	}
	if drawn["big"] < 2850 || drawn["big"] > 3150 {
		t.Errorf("first draws: %v, want about 3000 big", drawn)
	}
}

func TestUnboundBindsReturnedTasksFirstAndTheRestInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var unbound probe.Unbound
		var fresh, returned, bound []int
		next := 0
		for range 100 {
			switch action := rapid.IntRange(0, 2).Draw(t, "action"); {
			case action == 0:
				next += rapid.IntRange(1, 2).Draw(t, "step")
				unbound.Add(next)
				fresh = append(fresh, next)
			case action == 1 && len(bound) > 0:
				unbound.Return(bound[0])
				returned, bound = append(returned, bound[0]), bound[1:]
			default:
				from := &fresh
				if len(returned) > 0 {
					from = &returned
				}
				index, ok := unbound.Bind()
				if ok != (len(*from) > 0) || ok && index != (*from)[0] {
					t.Fatalf("Bind = %d, %v; want the first of %v", index, ok, *from)
				}
				if ok {
					*from, bound = (*from)[1:], append(bound, index)
				}
			}
			if want := len(fresh) + len(returned); unbound.Len() != want {
				t.Fatalf("Len = %d, want %d", unbound.Len(), want)
			}
		}
	})
}

func TestUnboundKeepsConsecutiveTasksInConstantSpace(t *testing.T) {
	allocations := testing.AllocsPerRun(1, func() {
		var unbound probe.Unbound
		for index := range 100_000 {
			unbound.Add(index)
		}
	})
	if allocations > 1 {
		t.Errorf("%v allocations, want at most 1", allocations)
	}
}

func TestQueue(t *testing.T) {
	ranks := map[string]probe.Rank{"late": {Due: 9}, "soon": {Due: 1}, "tied": {Due: 1}, "urgent": {Priority: 1, Due: 99}}
	var queue probe.Queue[string]
	for _, name := range []string{"late", "unfit", "soon", "tied", "urgent"} {
		queue.Add(name)
	}
	if first := queue.First(func(name *string) bool { return ranks[*name].Due == 1 }); first == nil || *first != "soon" {
		t.Errorf("First = %v, want the oldest match", first)
	}
	var served []string
	for range len(ranks) + 1 {
		best := queue.Best(func(name *string) (probe.Rank, bool) {
			rank, fits := ranks[*name]
			return rank, fits
		})
		if best != nil {
			served = append(served, *best)
			queue.Remove(func(name *string) bool { return name == best })
		}
	}
	if want := []string{"urgent", "soon", "tied", "late"}; !slices.Equal(served, want) {
		t.Errorf("served %v, want %v", served, want)
	}
	if left := queue.All(); !slices.Equal(left, []string{"unfit"}) {
		t.Errorf("left %v, want only the unfit one", left)
	}
}
