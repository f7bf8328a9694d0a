package results

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

func TestNewestIsWhatSortingEverythingGives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.SliceOfNDistinct(rapid.Map(rapid.IntRange(1, 200), func(n int) proto.JobID { return proto.JobID(n) }), 20, 100, rapid.ID).Draw(t, "numbers")
		limit, cursor := rapid.IntRange(0, 12).Draw(t, "limit"), proto.JobID(rapid.IntRange(0, 201).Draw(t, "cursor"))
		wanted, listed := func(n proto.JobID) bool { return n%3 != 0 }, func(n proto.JobID) bool { return n >= cursor }
		want := slices.DeleteFunc(slices.Sorted(slices.Values(numbers)), func(n proto.JobID) bool { return !wanted(n) || listed(n) })
		slices.Reverse(want)
		if got := newest(slices.Values(numbers), limit, wanted, listed); !slices.Equal(got, want[:min(limit, len(want))]) {
			t.Fatalf("got %v of %v", got, want)
		}
	})
}

func TestAPageLooksIntoFewOfTheRetainedJobs(t *testing.T) {
	numbers := make([]proto.JobID, 100_000)
	for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(len(numbers)) {
		numbers[i] = proto.JobID(n)
	}
	looks := 0
	page := newest(slices.Values(numbers), 10, func(proto.JobID) bool { looks++; return true }, func(n proto.JobID) bool { return n >= 50_000 })
	if page[0] != 49_999 || looks > 1000 {
		t.Errorf("got %v after %d looks", page, looks)
	}
}
