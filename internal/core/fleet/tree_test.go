package fleet

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// plant adds a worker at a place that is written like zone/rack/address.
func plant(f *Fleet, id int, place string) {
	parts := strings.Split(place, "/")
	info := &proto.WorkerInfo{ID: proto.NodeID(id), Name: fmt.Sprint("w", id), Slots: 1 + id%3, Commands: true, Addr: fmt.Sprint(parts[2], ":", id), Labels: map[string]string{}}
	for i, label := range []string{zoneLabel, RackLabel} {
		if parts[i] != "" {
			info.Labels[label] = parts[i]
		}
	}
	f.Add(info, proto.WorkerStatus{})
}

func TestSidesAreAsFarApartAsTheTreeAllows(t *testing.T) {
	for seed := range uint64(500) {
		rng, f := rand.New(rand.NewPCG(seed, 0)), New(time.Millisecond)
		place := func() string {
			return pick(rng, "", "a", "a", "b") + "/" + pick(rng, "", "1", "2") + "/" + pick(rng, "h", "i")
		}
		workers, count := 1+rng.IntN(12), 2+rng.IntN(5)
		for id := range workers {
			plant(f, 1+id, place())
		}
		pool := f.Pool(proto.Need{})
		sides, branches := f.Sides(pool, count), f.Branches(pool)
		if len(sides) != min(count, workers) {
			t.Fatalf("seed %d: %d workers are cut into %d sides of %d", seed, workers, len(sides), count)
		}
		// Whichever worker of each side is taken, they are in as many branches of each level as there can be.
		var taken census
		for _, side := range sides {
			taken.count(pick(rng, slices.DeleteFunc(slices.Clone(f.Workers()), func(v *Worker) bool { return !side.Has(v) })...).Path(), 1)
		}
		for level, got := range taken.branches() {
			if got != min(count, branches[level]) {
				t.Fatalf("seed %d: %v reach %d of the %d branches at level %d", seed, sides, got, branches[level], level)
			}
		}
		plant(f, 99, place())
		for _, v := range f.Workers() {
			if on := slices.DeleteFunc(slices.Clone(sides), func(s Side) bool { return !s.Has(v) }); len(on) != 1 {
				t.Fatalf("seed %d: %v is on the sides %v", seed, v.Path(), on)
			}
		}
	}
}

func TestNearLeavesTheFarthestWorkers(t *testing.T) {
	f := New(time.Millisecond)
	for i, place := range []string{"a/1/h", "a/1/h", "a/1/i", "a/2/j", "b/1/k"} {
		plant(f, 1+i, place)
	}
	for slow, want := range map[string]string{"1": "[1 2 3 4]", "15": "[1 2 3 5]", "145": "[1 2 4 5]", "1345": "[1 3 4 5]", "12345": "[1 2 3 4 5]"} {
		var some []*Worker
		for _, digit := range slow {
			some = append(some, f.Worker(proto.NodeID(digit-'0')))
		}
		if got := fmt.Sprint(f.Near(f.Pool(proto.Need{}), some)); got != want {
			t.Errorf("near %s are %s, not %s", slow, got, want)
		}
	}
}

func TestDeathsWithOneCauseAreOneFailure(t *testing.T) {
	const at = 10 * time.Minute
	places := []string{"a/1/h", "a/1/h", "a/1/i", "a/2/j", "b/1/k"}
	for name, c := range map[string]struct {
		gone         []int
		drains, back bool
		want         [Levels]float64
	}{
		"a worker":       {gone: []int{1}, want: [Levels]float64{3: 1}},
		"a host":         {gone: []int{1, 2}, want: [Levels]float64{2: 1}},
		"a rack":         {gone: []int{1, 3, 2}, want: [Levels]float64{1: 1}},
		"two causes":     {gone: []int{1, 5}, want: [Levels]float64{0: 1, 3: 1}},
		"a drained rack": {gone: []int{1, 2, 3}, drains: true},
		"broken links":   {gone: []int{1, 2, 3}, back: true},
	} {
		f := New(time.Millisecond)
		for i, place := range places {
			plant(f, 1+i, place)
		}
		branches := f.Branches(f.Pool(proto.Need{}))
		for _, id := range c.gone {
			v := f.Worker(proto.NodeID(id))
			f.SetStatus(v, proto.WorkerStatus{Draining: c.drains})
			f.Remove(at, v)
		}
		for i := 0; c.back && i < len(c.gone); i++ {
			plant(f, c.gone[i], places[c.gone[i]-1])
		}
		for level, rate := range f.FailureRates(at + 2*outageSpan) {
			if got := rate * (time.Duration(branches[level])*at + presumedSound).Seconds(); math.Abs(got-c.want[level]) > 0.02 {
				t.Errorf("%s: level %d has had %.2f failures, not %v", name, level, got, c.want[level])
			}
		}
	}
}
