package bench

import (
	"cmp"
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/job"
)

// Stage is a part of a run in which the pace moves evenly from where it was to Target: jobs a
// second, or callers in a closed loop. A stage of no length is a jump.
type Stage struct {
	For    time.Duration `json:"for_ns"`
	Target float64       `json:"target"`
}

const maxStages = 100

func checkStages(stages []Stage, closedLoop bool) (problem string) {
	if len(stages) > maxStages {
		return fmt.Sprintf("stages: a run has at most %d", maxStages)
	}
	left := job.MaxDuration
	for i, s := range stages {
		switch {
		case s.For < 0 || s.For > left:
			return fmt.Sprintf("stage %d: its time may not be negative, and a run lasts at most a year", i+1)
		case closedLoop && !(s.Target >= 0 && s.Target <= maxCallers && s.Target == math.Trunc(s.Target)):
			return fmt.Sprintf("stage %d: in a closed loop its target is a whole number of callers, from 0 to 10,000", i+1)
		case !(s.Target >= 0 && s.Target <= maxRate):
			return fmt.Sprintf("stage %d: its target must be from 0 to 10 million jobs a second", i+1)
		}
		left -= s.For
	}
	return ""
}

// ramp is a stage that has a length, in its place in the run.
type ramp struct {
	begin, end time.Duration
	from, to   float64
}

func (r ramp) seconds() float64 { return (r.end - r.begin).Seconds() }

// slope is the change in a second.
func (r ramp) slope() float64 { return (r.to - r.from) / r.seconds() }

func (r ramp) levelAt(at time.Duration) float64 { return r.from + r.slope()*(at-r.begin).Seconds() }

// jobs is how many are due in it, on average.
func (r ramp) jobs() float64 { return (r.from + r.to) / 2 * r.seconds() }

func (r ramp) after(seconds float64) time.Duration {
	return r.begin + time.Duration(math.Round(seconds*1e9))
}

// pace is a run's rate, or its callers, over time.
type pace []ramp

// newPace starts from the rate or the callers, and holds that for good if there are no stages.
func newPace(rate float64, callers int, stages []Stage) (p pace) {
	first := cmp.Or(rate, float64(callers))
	if len(stages) == 0 {
		return pace{{end: workload.MaxTime, from: first, to: first}}
	}
	last := ramp{to: first}
	for _, s := range stages {
		if last = (ramp{last.end, last.end + s.For, last.to, s.Target}); s.For > 0 {
			p = append(p, last)
		}
	}
	return p
}

// index is that of the ramp under way, or len(p) after the last.
func (p pace) index(at time.Duration) int {
	return sort.Search(len(p), func(i int) bool { return at < p[i].end })
}

func (p pace) levelAt(at time.Duration) float64 {
	if i := p.index(at); i < len(p) {
		return p[i].levelAt(at)
	}
	return 0
}

func (p pace) peak() (level float64) {
	for _, r := range p {
		level = max(level, r.from, r.to)
	}
	return level
}

// due is the time by which the rate has added up to so many jobs, if it ever does. It maps a process
// of one job a second onto the ramps, so the arrivals are as exact on a slope as on the level.
func (p pace) due(jobs float64) (time.Duration, bool) {
	for _, r := range p {
		switch {
		case jobs >= r.jobs():
			jobs -= r.jobs()
		case jobs == 0:
			return r.begin, true
		default:
			rate := math.Sqrt(max(0, r.from*r.from+2*r.slope()*jobs))
			return r.after(2 * jobs / (r.from + rate)), true
		}
	}
	return 0, false
}

// nextAbove is the first time, from now on, at which the pace is above a level.
func (p pace) nextAbove(level float64, now time.Duration) (time.Duration, bool) {
	for _, r := range p[p.index(now):] {
		if from := max(now, r.begin); r.levelAt(from) > level {
			return from, true
		} else if r.to > level {
			return max(from, r.after((level-r.from)/r.slope())), true
		}
	}
	return 0, false
}
