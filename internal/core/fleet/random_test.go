package fleet

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// forSeeds names each try after its seed.
func forSeeds(t *testing.T, count uint64, try func(*testing.T, *rand.Rand)) {
	for seed := range count {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { try(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func randomSize(rng *rand.Rand) job.Resources {
	return job.Resources{}.With(job.Slots, pick[int64](rng, 0, 0, 0, 1, 2, 3)).With("gpu", pick[int64](rng, 0, 0, 300, 600, 1000, 2000)).With(job.CPU, pick[int64](rng, 0, 0, 500, 2000))
}

func randomWorker(rng *rand.Rand, id proto.NodeID) *proto.WorkerInfo {
	info := &proto.WorkerInfo{
		ID: id, Name: fmt.Sprint("w", id), Slots: 1 + rng.IntN(4), Funcs: []string{"f", "g"}[:pick(rng, 1, 2, 2)], Commands: rng.IntN(3) > 0,
		Labels:    map[string]string{"zone": pick(rng, "a", "b", "c"), "cores": pick(rng, "2", "8", "8.0", "16", "-1", "many"), "ssd": ""},
		Resources: job.Resources{}.With("gpu", pick[int64](rng, 0, 1000, 2000, 4000)).With(job.CPU, pick[int64](rng, 0, 1000, 4000)),
	}
	delete(info.Labels, pick(rng, "zone", "cores", "ssd", "ssd", ""))
	return info
}

func randomConstraints(rng *rand.Rand) (all []job.Constraint) {
	for range rng.IntN(3) {
		c, _ := job.ParseConstraint(pick(rng, "zone=a", "zone=a|b", "zone!=a", "zone!=b|c", "ssd", "!ssd", "!spot",
			"cores>=8", "cores>2", "cores<16", "cores<=8", "worker=w1", "worker=w2|w3", "worker!=w2"))
		all = append(all, c)
	}
	return all
}
