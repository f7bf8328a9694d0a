package bench

import (
	"slices"

	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/internal/job"
)

// Stretch is a part of a run's time.
type Stretch struct {
	At  float64 // its end, in seconds from the start
	Use float64 // the fraction of slots in use
	P99 float64 // of response times, in seconds; zero with no jobs
}

// Timeline is the course of the run, warm-up included. For a real cluster it follows [Live.Samples].
// A simulation has up to 128 stretches, each with its mean use and the jobs that were due in it,
// or none if it has faults.
func (r *Report) Timeline() []Stretch {
	if r.Live == nil {
		return slices.Clone(r.timeline)
	}
	var all []Stretch
	for i, s := range r.Live.Samples {
		if s.Slots > 0 && i < len(r.Live.Samples)-1 { // the last is read after the last job has ended
			all = append(all, Stretch{At: s.At, Use: float64(s.Busy) / float64(s.Slots), P99: s.P99})
		}
	}
	return all
}

func simulatedTimeline(t *trial, result sim.Result) []Stretch {
	width, busy := result.Occupancy.Width, result.Occupancy.Busy[:]
	for len(busy) > 0 && busy[len(busy)-1] == 0 {
		busy = busy[:len(busy)-1]
	}
	all, next := make([]Stretch, len(busy)), 0
	whole := float64(width) * float64(t.Capacity().Of(job.Slots))
	for i := range all {
		var due Summary
		for ; next < len(t.jobs) && int(t.jobs[next].Due/width) <= i; next++ {
			due.add(result.Responses[next], 0)
		}
		due.finish()
		all[i] = Stretch{At: float64(i+1) * width.Seconds(), Use: busy[i] / whole, P99: due.P99}
	}
	return all
}
