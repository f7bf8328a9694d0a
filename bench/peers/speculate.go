package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier"
)

var stragglers = workload{
	name: "speculate", rounds: 3, figures: []string{"time, s"},
	sides: []side{
		{name: "Harrier, with `speculate`", beside: "Harrier, without", measure: withStraggler(true)},
		{name: "Harrier, without", measure: withStraggler(false)},
	},
}

// withStraggler is the median time of jobs of eight tasks, on eight workers of which one is ten times slower.
func withStraggler(speculate bool) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := startScheduler(l)
		if err != nil {
			return nil, err
		}
		defer c.close()
		if err := c.addWorkers(7, 1, "NAP=0.05"); err != nil {
			return nil, err
		}
		if err := c.addWorkers(1, 1, "NAP=0.5"); err != nil {
			return nil, err
		}
		nap := harrier.TaskSpec{Command: []string{"sh", "-c", `exec sleep "$NAP"`}}
		spec := harrier.JobSpec{Name: "naps", Speculate: speculate, Tasks: slices.Repeat([]harrier.TaskSpec{nap}, 8)}
		var seconds []float64
		for end := time.Now().Add(l.length); len(seconds) < 3 || time.Now().Before(end); {
			start := time.Now()
			if err := c.run(spec); err != nil {
				return nil, fmt.Errorf("job %d: %w", len(seconds)+1, err)
			}
			seconds = append(seconds, time.Since(start).Seconds())
			// A stopped attempt holds its slot for a moment, which would spare the next job the slow worker.
			if err := l.pause(20 * time.Millisecond); err != nil {
				return nil, err
			}
		}
		return []float64{quantile(seconds, 0.5)}, nil
	}
}
