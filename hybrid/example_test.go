package hybrid_test

import (
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
)

// A job with no estimate is unproven until it has run.
func ExampleEstimate() {
	const cutoff = time.Second
	var estimate hybrid.Estimate
	fmt.Println(estimate.Class(cutoff))

	estimate.Lasted(2 * time.Second)
	fmt.Println(estimate.Class(cutoff))

	estimate.Finished(50 * time.Millisecond)
	fmt.Println(estimate.Class(cutoff))
	// Output:
	// unproven
	// long
	// short
}

// A tenth of forty slots is kept from long tasks.
func ExampleSpread() {
	for _, share := range hybrid.Spread([]hybrid.Worker{{ID: 1, Slots: 10}, {ID: 2, Slots: 30}}, 0.1) {
		fmt.Printf("%+v\n", share)
	}
	// Output:
	// {Reserved:1 Pilots:0 Guaranteed:1 Stated:0}
	// {Reserved:3 Pilots:2 Guaranteed:1 Stated:0}
}
