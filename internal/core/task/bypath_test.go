package task

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestTheLongestPathGoesFirst(t *testing.T) {
	for seed := range uint64(50) {
		rng, graph := rand.New(rand.NewPCG(seed, 0)), &job.Graph{Path: make([]time.Duration, 30)}
		for i := range graph.Path {
			graph.Path[i] = time.Duration(rng.Uint64N(1 + seed%5))
		}
		line := newByPath(graph)
		var want []int32
		for step := range 1000 {
			index := rng.Int32N(int32(len(graph.Path)))
			switch at := slices.Index(want, index); {
			case len(want) > 0 && rng.IntN(3) == 0:
				if got := line.take(); got != want[0] {
					t.Fatalf("seed %d, step %d: took %d from %v", seed, step, got, want)
				}
				want = want[1:]
			case at >= 0:
				line.remove(index)
				want = slices.Delete(want, at, at+1)
			default:
				line.put(index)
				want = append(want, index)
				slices.SortFunc(want, func(a, b int32) int { return cmp.Or(cmp.Compare(graph.Path[b], graph.Path[a]), cmp.Compare(a, b)) })
			}
			if line.len() != len(want) {
				t.Fatalf("seed %d, step %d: %d wait, want %v", seed, step, line.len(), want)
			}
		}
	}
}
