package probe_test

import (
	"fmt"
	"math/rand/v2"

	"github.com/harrier-sched/harrier/probe"
)

// A job of two tasks probes four slots. The first two to claim get the tasks.
func Example() {
	var slots probe.Sampler[string]
	slots.Add("small", 2)
	slots.Add("big", 6)

	var tasks probe.Unbound
	tasks.Add(0)
	tasks.Add(1)

	var probed []string
	for worker := range slots.Draw(rand.New(rand.NewPCG(1, 2))) {
		if probed = append(probed, worker); len(probed) == 2*tasks.Len() {
			break
		}
	}
	for _, worker := range probed {
		if task, ok := tasks.Bind(); ok {
			fmt.Println(worker, "gets task", task)
		} else {
			fmt.Println(worker, "gets none")
		}
	}
	// Output:
	// small gets task 0
	// big gets task 1
	// big gets none
	// big gets none
}
