package job

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestChildrenOfGraphsThatAreAppended(t *testing.T) {
	for seed := range uint64(100) {
		rng, whole := rand.New(rand.NewPCG(seed, 0)), &Graph{}
		var want [][]int32
		for range 4 {
			first, tasks := len(want), make([]Task, rng.IntN(1<<rng.IntN(9)))
			want = append(want, make([][]int32, len(tasks))...)
			for i := range tasks {
				var parents []string
				for range min(len(tasks)-1-i, rng.IntN(4)) {
					parent := i + 1 + rng.IntN(len(tasks)-1-i)
					parents, want[first+parent] = append(parents, strconv.Itoa(parent)), append(want[first+parent], int32(first+i))
				}
				tasks[i] = after(strconv.Itoa(i), parents...)
			}
			more, err := NewGraph(&Spec{}, tasks)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			whole.Append(more, len(tasks))
		}
		for index := range want {
			if got := whole.Children(index); !slices.Equal(got, want[index]) {
				t.Fatalf("seed %d: task %d has the children %v, want %v", seed, index, got, want[index])
			}
		}
	}
}

func TestIDsAreFoundAndRepeatsNamed(t *testing.T) {
	for _, count := range []int{1, 2, 255, 256, 100_000} {
		tasks := make([]Task, count+1) // the last has no id
		for i := range count {
			tasks[i].ID = strconv.Itoa(i)
		}
		ids, repeated := indexIDs(tasks)
		if repeated != nil || ids.find("") != -1 {
			t.Fatalf("among %d: %v, and no id is at %d", count, repeated, ids.find(""))
		}
		for i := range count {
			if at, absent := ids.find(tasks[i].ID), ids.find(strconv.Itoa(count+i)); int(at) != i || absent != -1 {
				t.Fatalf("among %d, task %d is at %d, and an absent one at %d", count, i, at, absent)
			}
		}
	}
	const want = `job: tasks[2].id: "a" is also the id of tasks[0]; give each task its own`
	if err := ValidateWhole([]Task{after("a"), after("b"), after("a"), after("b")}); err == nil || err.Message != want {
		t.Errorf("got %v", err)
	}
}
