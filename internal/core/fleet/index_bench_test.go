package fleet

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// BenchmarkFilter finds those of 10,000 workers that meet a need. No answer is kept between
// iterations. The columns are, except in "cold", as after a worker has come or gone.
func BenchmarkFilter(b *testing.B) {
	var x index
	rng := rand.New(rand.NewPCG(1, 1))
	for n := range 10_000 {
		labels := map[string]string{"rack": "r" + strconv.Itoa(rng.IntN(250)), "zone": "z" + strconv.Itoa(rng.IntN(3)), "disk": strconv.Itoa(rng.IntN(1e6))}
		if rng.IntN(4) == 0 {
			labels["spot"] = "yes"
		}
		resources := job.Resources{}.With(job.CPU, 1000<<rng.IntN(7)).With(job.Memory, 1<<30+rng.Int64N(1<<39)).With("gpu", rng.Int64N(9))
		x.add(&Worker{Info: &proto.WorkerInfo{ID: proto.NodeID(n + 1), Slots: 8, Commands: true, Labels: labels, Resources: resources}})
	}
	need := func(size job.Resources, texts ...string) *proto.Need {
		n := &proto.Need{Size: size}
		for _, text := range texts {
			c, err := job.ParseConstraint(text)
			if err != nil {
				b.Fatal(err)
			}
			n.Require = append(n.Require, c)
		}
		return n
	}
	size := job.Resources{}.With(job.CPU, 4000).With(job.Memory, 16<<30).With("gpu", 2)
	all := need(size, "zone=z0|z1", "rack!=r1|r2|r3", "!spot", "disk>=100000")
	for _, c := range []struct {
		name string
		need *proto.Need
	}{
		{"set", need(nil, "rack=r1|r2|r3|r4")}, {"absence", need(nil, "!spot")}, {"numeric", need(nil, "disk>=100000")},
		{"resources", need(size)}, {"all", all}, {"cold", all},
	} {
		b.Run(c.name, func(b *testing.B) {
			found := x.filter(c.need)
			for b.Loop() {
				if c.name == "cold" {
					x.columns = nil
				}
				found = x.filter(c.need)
			}
			for n, v := range x.workers {
				if found.has(n) != v.Info.Admits(c.need) {
					b.Fatalf("the index is wrong about %+v", v.Info)
				}
			}
		})
	}
}
