package job

import (
	"fmt"
	"slices"
	"time"
)

//msgp:vartuple Timing Hold

const (
	// DefaultRetryDelay is the pause after a task's first failure, unless its job has another.
	DefaultRetryDelay = 250 * time.Millisecond
	// LongestRetryPause is where the doubling of the pauses ends.
	LongestRetryPause = 5 * time.Minute
	// MaxAfterJobs is how many jobs one may come after.
	MaxAfterJobs = 1000
)

// Timing is when a job's tasks may start. It is never changed in place.
type Timing struct {
	Delay      time.Duration  // runs from acceptance
	RetryDelay *time.Duration // DefaultRetryDelay if nil
	AfterJobs  []string       // the ids of the jobs that must succeed first

	// Only schedulers set the rest.

	Waited time.Duration // at the owners from which the job has moved
	Met    []int         // the places in AfterJobs of those that have succeeded, in order
	Broken string        // how one of them ended that did not succeed, in words
}

// Hold is what keeps some of a job's tasks from starting, however many slots are free.
type Hold struct {
	Reason string // WaitAfterJobs, WaitDelay or WaitRetryDelay
	Tasks  int
	Left   time.Duration // of the delay, or of the pause that ends first
	Jobs   []string      // the first MaxShown of those that have yet to succeed
	Broken string        // as in Timing; the tasks were then skipped
}

// Times is a copy of the job's timing, which is zero if it has none.
func (s *Spec) Times() Timing {
	if s.Timing == nil {
		return Timing{}
	}
	return *s.Timing
}

// SetTimes gives the job a timing, unless that says nothing.
func (s *Spec) SetTimes(t Timing) {
	s.Timing = nil
	if t.Delay != 0 || t.RetryDelay != nil || len(t.AfterJobs) > 0 {
		s.Timing = new(t) // &t would allocate for every job
	}
}

// RetryPause is how long a task waits after so many failures. The first pause doubles with each
// further one, up to LongestRetryPause. One that starts above that stays as it is.
func (s *Spec) RetryPause(failures int) time.Duration {
	pause := s.Times().firstPause()
	for ; failures > 1 && pause > 0 && pause < LongestRetryPause; failures-- {
		pause = min(2*pause, LongestRetryPause)
	}
	return pause
}

func (t Timing) firstPause() time.Duration {
	if t.RetryDelay == nil {
		return DefaultRetryDelay
	}
	return *t.RetryDelay
}

// Unmet is the jobs that this one comes after, and that are not known to have succeeded.
func (t Timing) Unmet() (ids []string) {
	for place, id := range t.AfterJobs {
		if _, met := slices.BinarySearch(t.Met, place); !met {
			ids = append(ids, id)
		}
	}
	return ids
}

// Again is the timing of a retry of the job, which waits only for the jobs that this one still waited for.
func (t Timing) Again() Timing { return Timing{RetryDelay: t.RetryDelay, AfterJobs: t.Unmet()} }

// Meeting is the timing once the jobs at some places in AfterJobs have succeeded.
func (t Timing) Meeting(places ...int) Timing {
	t.Met = slices.Concat(t.Met, places)
	slices.Sort(t.Met)
	t.Met = slices.Compact(t.Met)
	return t
}

// Preceded is the timing once the job at a place in AfterJobs has ended. The failure is empty if it has succeeded.
func (t Timing) Preceded(place int, failure string) Timing {
	if failure == "" {
		return t.Meeting(place)
	}
	t.Broken = failure
	return t
}

func (t *Timing) check(deadline time.Duration) string {
	switch {
	case t == nil:
		return ""
	case t.Delay < 0 || t.Delay > MaxDuration:
		return "delay: it must be between 0 and a year"
	case deadline > 0 && t.Delay >= deadline:
		return "delay: no task could start before the deadline, which also runs from the job's acceptance; lengthen that"
	case t.firstPause() < 0 || t.firstPause() > MaxDuration:
		return "retry_delay: it must be between 0 and a year"
	case len(t.AfterJobs) > MaxAfterJobs:
		return fmt.Sprintf("after: there are over %d; name fewer, such as one job that comes after the others", MaxAfterJobs)
	}
	named := make(map[string]bool, len(t.AfterJobs))
	for _, id := range t.AfterJobs {
		if id == "" || len(id) > MaxName {
			return fmt.Sprintf("after: %.100q is not a job's id; use the id that submitting returned", id)
		}
		if named[id] {
			return fmt.Sprintf("after: %.100q is there twice; name it once", id)
		}
		named[id] = true
	}
	return ""
}
