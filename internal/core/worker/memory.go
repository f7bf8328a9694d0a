package worker

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// An amount of memory counts for little beside one that is negligibleFactor times as large.
	negligibleFactor = 8
	// doubtfulAttempts is the attempt from which a task fails that is probably, but not plainly, too large for the machine.
	doubtfulAttempts = 8
)

// restPauses is for how long a worker starts nothing after its machine has run out of memory.
var restPauses = backoff.Doubling{First: time.Second, Longest: time.Minute}

// Consumer is a task whose memory has been measured. The workers of one process judge theirs together.
type Consumer struct {
	Holds    int64
	Declared int64
	Tenant   string
	Priority int
	Yield    proto.Yield
	Age      time.Duration
	Attempt  int
}

// Consumer describes the attempt, apart from what it holds.
func (a *Attempt) Consumer(now proto.Time) Consumer {
	return Consumer{Declared: a.Declared().Of(job.Memory), Tenant: a.precedence().Tenant, Priority: a.Priority, Yield: a.Yield, Age: now - a.started, Attempt: a.ID.Number}
}

func (c Consumer) precedence() proto.Precedence {
	return proto.Precedence{Tenant: c.Tenant, Priority: c.Priority}
}

func (c Consumer) reluctance() int {
	switch c.Yield {
	case proto.RestartYield:
		return 0
	case proto.NoYield:
		return 2
	}
	return 1
}

// ChooseVictim finds the task to stop on a machine that is short of memory. There is none unless the tasks together
// hold so much that it is worth it. Those that have declared their memory are spared if the others will do.
// Within a priority the oldest goes last, so some task always gets to its end.
func ChooseVictim(all []Consumer, worthwhile int64) (victim int, found bool) {
	var candidates []int
	for _, sparing := range []bool{true, false} {
		var sum, largest int64
		candidates = candidates[:0]
		for i, c := range all {
			if !sparing || c.Holds > c.Declared {
				candidates, sum, largest = append(candidates, i), sum+c.Holds, max(largest, c.Holds)
			}
		}
		if sum > 0 && sum >= worthwhile {
			candidates = slices.DeleteFunc(candidates, func(i int) bool { return all[i].Holds*negligibleFactor < largest })
			var highest highestPriorities
			for _, i := range candidates {
				highest.note(all[i].precedence())
			}
			return slices.MinFunc(candidates, func(i, j int) int {
				a, b := &all[i], &all[j]
				lower := highest.standingOf(a.precedence()).compare(highest.standingOf(b.precedence()))
				return cmp.Or(lower, a.reluctance()-b.reluctance(), cmp.Compare(a.Age, b.Age))
			}), true
		}
	}
	return 0, false
}

// Exhausts reports whether a task is itself too much for a machine on which so much is in use, of which the
// other tasks hold a part. If not, it was only crowded out.
func (c Consumer) Exhausts(inUse, byOtherTasks int64) bool {
	alone, most := byOtherTasks*negligibleFactor < c.Holds, 2*c.Holds > inUse
	return alone && most || (alone || most) && c.Attempt >= doubtfulAttempts
}

// rest keeps a worker from filling the slot of a task that was crowded out, since the next would fare no better.
// It lasts until a task of some size ends, or for a pause.
type rest struct {
	until proto.Time // Never unless it rests
	began proto.Time
	pause time.Duration
	peak  int64 // of the task that was crowded out

	capacity *capacity
}

// noteOutcome takes one that says what was used.
func (r *rest) noteOutcome(now proto.Time, outcome *proto.Outcome) {
	switch {
	case outcome.Crowded:
		if now-r.began > 2*restPauses.Longest {
			r.pause = 0
		}
		r.began, r.pause, r.peak = now, restPauses.After(r.pause), outcome.Used.PeakMemory
		r.until, r.capacity.resting = now+r.pause, true
	case r.capacity.resting && outcome.Used.PeakMemory*negligibleFactor >= r.peak:
		r.end()
	}
}

func (r *rest) end() { r.until, r.capacity.resting = proto.Never, false }
