package probe_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/harrier-sched/harrier/probe"
)

func TestUnboundRemovesOnlyTheGivenTask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var u probe.Unbound
		var fresh, returned []int
		for index, fate := range rapid.SliceOfN(rapid.SampledFrom([]string{"add", "add", "return", "omit"}), 0, 20).Draw(t, "tasks") {
			switch fate {
			case "add":
				u.Add(index)
				fresh = append(fresh, index)
			case "return":
				u.Return(index)
				returned = append(returned, index)
			}
		}
		want := slices.Concat(returned, fresh)
		for _, index := range rapid.SliceOf(rapid.IntRange(-1, 20)).Draw(t, "removed") {
			u.Remove(index)
			want = slices.DeleteFunc(want, func(other int) bool { return other == index })
		}
		var got []int
		length := u.Len()
		for index, ok := u.Bind(); ok; index, ok = u.Bind() {
			got = append(got, index)
		}
		if !slices.Equal(got, want) || length != len(want) {
			t.Fatalf("%d tasks were bound as %v; want %v", length, got, want)
		}
	})
}
