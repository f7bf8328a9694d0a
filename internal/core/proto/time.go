package proto

import (
	"math"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// Time is a reading of one node's own clock. It never crosses a link.
type Time = time.Duration

// Never is the time of a wake-up that is not needed.
const Never Time = math.MaxInt64

const (
	// AheadWork is the most tiny work that is granted to one slot at a time.
	AheadWork = time.Millisecond
	// AheadTimeout is how long such tasks may wait for the slot before they are handed back.
	AheadTimeout = 2 * AheadWork
	// MaxClaimHold is the longest that a worker keeps slots free for the answer to a claim.
	MaxClaimHold = 250 * time.Millisecond
	// AdoptionTimeout is how long an owner waits for a worker whose link has closed, before it runs its tasks elsewhere.
	AdoptionTimeout = 2 * time.Second
	// StopTimeout is how long an attempt that was told to stop is waited for. A command is killed sooner.
	StopTimeout = 2500 * time.Millisecond
)

// Smooth moves an average an eighth of the way to a sample.
func Smooth(average, sample time.Duration) time.Duration { return average + (sample-average)/8 }

// Scaled multiplies a time, up to a bound that leaves room for sums.
func Scaled(d time.Duration, factor float64) time.Duration {
	if factor == 1 {
		return d
	}
	return time.Duration(min(float64(d)*factor, float64(10*job.MaxDuration)))
}
