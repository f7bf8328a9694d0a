package main

import "time"

const chainLength = 1000

var chains = workload{
	name: "chain", rounds: 5, figures: []string{"time, ms"},
	sides: []side{
		{name: "Harrier, one job with `after`", beside: "Harrier, job by job", measure: chain(chainLength)},
		{name: "Harrier, job by job", measure: chain(1)},
	},
}

// chain runs no-ops one after another, in jobs of so many tasks.
func chain(tasks int) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := startHarrier(l)
		if err != nil {
			return nil, err
		}
		defer c.close()
		graph := chainOf(tasks)
		var start time.Time
		for range 2 { // the first pass fills buffers and pools
			start = time.Now()
			for range chainLength / tasks {
				if err := c.run(graph); err != nil {
					return nil, err
				}
			}
		}
		return []float64{time.Since(start).Seconds() * 1e3}, nil
	}
}
