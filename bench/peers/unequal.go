package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/harrier-sched/harrier"
)

// Eight workers of four slots have the speeds 1 to 4, twice over.
const (
	unequalWorkers, unequalSlots, fastest = 8, 4, 4
	unequalLoad                           = 0.5 // of what they could do
	unequalTasks                          = 4   // in each job
	// The times of tasks, at speed 1.
	unequalLong, unequalShort = 3 * time.Second, 100 * time.Millisecond
	unequalEstimateError      = 0.3
)

var unequal = workload{
	name: "unequal", rounds: 3, figures: []string{"long mean, s", "short mean, ms"}, details: []string{"long jobs", "short jobs"},
	sides: []side{
		{name: "Harrier, `--planner race`", beside: "Harrier, `--planner none`", measure: onUnequalWorkers("race")},
		{name: "Harrier, `--planner none`", measure: onUnequalWorkers("none")},
	},
	lasts: time.Minute,
}

// onUnequalWorkers is the mean response times of long and short jobs, which arrive at random for twenty lengths.
func onUnequalWorkers(planner string) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := startScheduler(l, "--central", "--planner", planner, "--cutoff", "1s")
		if err != nil {
			return nil, err
		}
		defer c.close()
		for i := range unequalWorkers {
			// A task sleeps for a time that it finds in its worker's environment, so the speeds are real.
			speed := float64(1 + i%fastest)
			err := c.addWorkers(1, unequalSlots, fmt.Sprint("HARRIER_WORKER_SPEED=", speed),
				fmt.Sprint("LONG=", unequalLong.Seconds()/speed), fmt.Sprint("SHORT=", unequalShort.Seconds()/speed))
			if err != nil {
				return nil, err
			}
		}
		if err := l.pause(time.Second); err != nil { // for the workers to agree on the reserve
			return nil, err
		}

		var (
			jobs     sync.WaitGroup
			mu       sync.Mutex
			seconds  = map[string][]float64{}
			failures []error
		)
		const power = unequalWorkers * unequalSlots * (1 + fastest) / 2
		gap := float64(unequalTasks*(unequalLong+unequalShort)/2) / (unequalLoad * power)
		rng, start := rand.New(rand.NewPCG(uint64(l.round), 0)), time.Now() // both sides get the same jobs
		for due, n := time.Duration(0), 0; due < 20*l.length && l.pause(due-time.Since(start)) == nil; n++ {
			class, length, arrival := "LONG", unequalLong, start.Add(due)
			if n%2 == 1 {
				class, length = "SHORT", unequalShort
			}
			spec := harrier.JobSpec{
				Estimate: time.Duration(float64(length) * (1 + unequalEstimateError*(2*rng.Float64()-1))),
				Tasks:    slices.Repeat([]harrier.TaskSpec{{Command: []string{"sh", "-c", "exec sleep $" + class}}}, unequalTasks),
			}
			jobs.Go(func() {
				err := c.run(spec)
				mu.Lock()
				defer mu.Unlock()
				seconds[class], failures = append(seconds[class], time.Since(arrival).Seconds()), append(failures, err)
			})
			due += time.Duration(rng.ExpFloat64() * gap)
		}
		jobs.Wait()
		long, short := seconds["LONG"], seconds["SHORT"]
		return []float64{meanOf(long), 1000 * meanOf(short), float64(len(long)), float64(len(short))}, errors.Join(append(failures, l.ctx.Err())...)
	}
}

func meanOf(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}
