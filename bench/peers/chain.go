package main

import (
	"strconv"
	"time"

	"github.com/harrier-sched/harrier"
)

const chainLength = 1000

// chain compares tasks that come after each other with a client that submits them one by one.
func chain(l *lab) ([]float64, error) {
	c, err := startHarrier(l)
	if err != nil {
		return nil, err
	}
	defer c.close()
	var graph harrier.JobSpec
	for i := range chainLength {
		task := harrier.TaskSpec{ID: strconv.Itoa(i), Func: "noop"}
		if i > 0 {
			task.After = []string{strconv.Itoa(i - 1)}
		}
		graph.Tasks = append(graph.Tasks, task)
	}
	single := harrier.JobSpec{Tasks: graph.Tasks[:1]}
	var chained, oneByOne time.Duration
	for range 2 { // the first pass fills buffers and pools
		start := time.Now()
		if err = c.run(graph); err != nil {
			return nil, err
		}
		chained, start = time.Since(start), time.Now()
		for range chainLength {
			if err = c.run(single); err != nil {
				return nil, err
			}
		}
		oneByOne = time.Since(start)
	}
	return []float64{chained.Seconds() * 1e3, oneByOne.Seconds() * 1e3, chained.Seconds() / oneByOne.Seconds()}, nil
}
