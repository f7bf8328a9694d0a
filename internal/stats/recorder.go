package stats

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/job"
)

// Counts is what has ended, by the class that its job then had.
type Counts [hybrid.Long + 1]ClassCounts

// ClassCounts is the tasks and jobs of one class that have ended.
type ClassCounts struct {
	Tasks, Jobs [job.Skipped + 1]uint64 // by state
	Queued, Ran Histogram               // of the tasks that ran
	Elapsed     Histogram               // of the jobs that were not cancelled
}

// Add takes in other counts.
func (all *Counts) Add(others *Counts) {
	for class := range all {
		c, other := &all[class], &others[class]
		for state := range c.Tasks {
			c.Tasks[state] += other.Tasks[state]
			c.Jobs[state] += other.Jobs[state]
		}
		c.Queued.add(&other.Queued)
		c.Ran.add(&other.Ran)
		c.Elapsed.add(&other.Elapsed)
	}
}

// Recorder has no timer and no lock: the first event of a new second closes the one before. Its
// times are readings of a clock that started at Epoch.
type Recorder struct {
	Epoch time.Time

	open     Counts
	second   int64 // the open one, in Unix time
	closesAt time.Duration
	closed   Counts
	samples  []Sample
}

// At is the counts to add to at a time.
func (r *Recorder) At(now time.Duration) *Counts {
	if now >= r.closesAt {
		r.turn(now)
	}
	return &r.open
}

func (r *Recorder) turn(now time.Duration) {
	wall := r.Epoch.Add(now)
	r.closed.Add(&r.open)
	r.samples, r.open = appendSamples(r.samples, r.second, &r.open), Counts{}
	r.second, r.closesAt = wall.Unix(), now+time.Second-time.Duration(wall.Nanosecond())
	// A series ends a step before now, and so starts that much before Kept.
	oldest := wall.Add(-Kept - Kept/10).Unix()
	r.samples = slices.DeleteFunc(r.samples, func(s Sample) bool { return s.Second < oldest })
}

// Totals is all that was ever counted.
func (r *Recorder) Totals() Counts {
	totals := r.closed
	totals.Add(&r.open)
	return totals
}

// Since is the complete seconds within a span before now, which the wall clock calls wall.
func (r *Recorder) Since(now time.Duration, wall time.Time, span time.Duration) (samples []Sample) {
	r.At(now)
	// The two clocks part when the wall clock is set, or the machine sleeps.
	shift := int64(wall.Round(0).Sub(r.Epoch.Add(now)).Round(time.Second) / time.Second)
	for _, s := range r.samples {
		if s.Second += shift; s.Second >= wall.Add(-span).Unix() {
			samples = append(samples, s)
		}
	}
	return samples
}

// Absorb takes over the past of a recorder that is no longer used.
func (r *Recorder) Absorb(other *Recorder) {
	other.turn(other.closesAt)
	r.closed.Add(&other.closed)
	r.samples = append(r.samples, other.samples...)
}

// CountTask counts a task that has ended.
func (c *ClassCounts) CountTask(r *job.Result) {
	c.Tasks[r.State]++
	if r.Boot != 0 {
		c.Queued.Observe(r.Queued)
		c.Ran.Observe(r.Ran)
	}
}

// CountJob counts a job that has ended.
func (c *ClassCounts) CountJob(state job.State, elapsed time.Duration) {
	c.Jobs[state]++
	if state != job.Cancelled {
		c.Elapsed.Observe(elapsed)
	}
}
