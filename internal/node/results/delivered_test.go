package results

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

func TestPackedJobsAreFoundHoweverRarelyAnybodyAsks(t *testing.T) {
	for seed := range uint64(50) {
		random, d := rand.New(rand.NewPCG(seed, 0)), delivered{turns: map[proto.JobID]int{}}
		var packed []proto.JobID
		for _, n := range random.Perm(200) {
			number := proto.JobID(n)
			if random.IntN(4) == 0 {
				d.add(&Record{job: &core.Job{ID: number}})
			} else {
				d.pack(&ledger.SavedJob{ID: number}, 0)
				packed = append(packed, number)
			}
			for len(d.order) > 10 {
				oldest, _ := d.takeOldest()
				packed = slices.DeleteFunc(packed, func(other proto.JobID) bool { return other == oldest })
			}
			if random.Uint64N(seed+1) > 0 {
				continue
			}
			for _, want := range packed {
				if found := d.findPacked(want); found == nil || found.number != want {
					t.Fatalf("seed %d: looked for job %d, and found %+v", seed, want, found)
				}
			}
			if len(d.turns) != len(packed) || d.packed != len(packed) {
				t.Fatalf("seed %d: %d are packed, %d indexed and %d counted", seed, len(packed), len(d.turns), d.packed)
			}
		}
	}
}
