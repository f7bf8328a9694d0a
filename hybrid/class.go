package hybrid

import (
	"math"
	"time"
)

// Class says how a job is scheduled.
type Class uint8

// A job's mean task time is under the cutoff, not known yet, or at least the cutoff.
const (
	Short Class = iota
	Unproven
	Long
)

func (c Class) String() string {
	switch c {
	case Short:
		return "short"
	case Long:
		return "long"
	}
	return "unproven"
}

// Estimate is what is known of a job's mean task time. The zero value knows nothing.
type Estimate struct {
	sum      float64
	weight   float64
	measured bool
	atLeast  time.Duration
}

// Guess starts an estimate from a user's figure or from earlier jobs; zero is no guess.
// It weighs as much as one finished task.
func Guess(mean time.Duration) Estimate {
	if mean <= 0 {
		return Estimate{}
	}
	return Estimate{sum: float64(mean), weight: 1}
}

// Finished corrects the estimate by a task that ran to its end.
func (e *Estimate) Finished(ran time.Duration) {
	e.sum += float64(ran)
	e.weight++
	e.measured, e.atLeast = true, 0
}

// Lasted notes that a task has run so long and goes on. It counts only until a task has
// finished, since after that it would be one straggler's word against a measurement.
func (e *Estimate) Lasted(running time.Duration) {
	if !e.measured {
		e.atLeast = max(e.atLeast, running)
	}
}

// Known reports whether there is a guess or a finished task to go by.
func (e *Estimate) Known() bool { return e.weight > 0 }

// Measured reports whether a task has finished.
func (e *Estimate) Measured() bool { return e.measured }

// Mean is the expected time of a task; for an unproven job, only a lower bound.
func (e *Estimate) Mean() time.Duration {
	if e.weight == 0 {
		return e.atLeast
	}
	return max(e.atLeast, time.Duration(e.sum/e.weight))
}

// Class is the job's class at a cutoff.
func (e *Estimate) Class(cutoff time.Duration) Class {
	switch {
	case e.Mean() >= cutoff:
		return Long
	case e.weight == 0:
		return Unproven
	}
	return Short
}

// Due ranks a job, lowest first: when it would end if it had a part of the cluster's slots from
// its arrival. Small jobs go first, and since arrival counts, none waits for ever.
//
// The part is a hundredth. Long jobs get the square root of the slots instead: in a small cluster
// a hundredth would hold the biggest of them back for several times their own length.
func Due(arrival time.Duration, class Class, tasks int, mean time.Duration, clusterSlots int) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	slots := float64(clusterSlots) / 100
	if class == Long {
		slots = math.Sqrt(float64(clusterSlots))
	}
	return arrival + time.Duration(min(float64(tasks)*float64(mean)/max(1, slots), float64(century)))
}
