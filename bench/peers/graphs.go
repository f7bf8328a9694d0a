package main

import (
	"cmp"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier"
)

var graphs = workload{
	name: "graphs", rounds: 7, lasts: 10 * time.Minute, figures: []string{"time, s"}, details: []string{"the scheduler's peak RSS, MB"},
	sides: []side{
		{name: "1,000,000 in a fan-in", beside: "100,000 in a fan-in", measure: largeGraph(fanInOf, 1_000_000)},
		{name: "100,000 in a fan-in", measure: largeGraph(fanInOf, 100_000)},
		{name: "1,000,000 in a chain", beside: "100,000 in a chain", measure: largeGraph(chainOf, 1_000_000), rounds: 1},
		{name: "100,000 in a chain", measure: largeGraph(chainOf, 100_000), rounds: 1},
	},
}

// chainOf is no-ops of which each waits for the one before.
func chainOf(tasks int) harrier.JobSpec {
	graph := numberedNoops(tasks)
	for i := 1; i < tasks; i++ {
		graph.Tasks[i].After = []string{graph.Tasks[i-1].ID}
	}
	return graph
}

// fanInOf is no-ops of which the last waits for all the others.
func fanInOf(tasks int) harrier.JobSpec {
	graph := numberedNoops(tasks)
	last := &graph.Tasks[tasks-1]
	for _, task := range graph.Tasks[:tasks-1] {
		last.After = append(last.After, task.ID)
	}
	return graph
}

func numberedNoops(tasks int) harrier.JobSpec {
	graph := harrier.JobSpec{Tasks: make([]harrier.TaskSpec, tasks)}
	for i := range graph.Tasks {
		graph.Tasks[i] = harrier.TaskSpec{ID: strconv.Itoa(i), Func: "noop"}
	}
	return graph
}

// largeGraph is timed from its submission to its last result.
func largeGraph(shape func(tasks int) harrier.JobSpec, tasks int) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := startHarrier(l)
		if err != nil {
			return nil, err
		}
		defer c.close()
		// A cold start would weigh more on the smaller job, and flatter the ratio.
		if err := c.run(shape(10_000)); err != nil {
			return nil, err
		}
		graph := shape(tasks)
		start := time.Now()
		err = c.run(graph)
		took := time.Since(start).Seconds()
		peak, unread := l.daemons[0].peakMegabytes()
		return []float64{took, peak}, cmp.Or(err, unread)
	}
}
