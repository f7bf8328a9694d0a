package task

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// A task straggles once it has run for half as long again as the job's median task.
	stragglerFactor = 1.5
	// leastStraggle keeps the scheduler's own delays from looking like a slow worker.
	leastStraggle = 10 * time.Millisecond
	medianOf      = 63 // recent tasks
)

// stragglers finds the tasks that get a second attempt. Each gets only one.
type stragglers struct {
	started []start // leading attempts in order, until they straggle or are found to have ended
	recent  []time.Duration
	usual   time.Duration // their median, or before any has finished the estimate
}

type start struct {
	index, number int32
	at            proto.Time
}

// WatchStragglers starts a race, with an estimate of a usual task or zero.
func (t *Table) WatchStragglers(usual time.Duration) {
	t.race = newRace(t)
	t.race.stragglers = &stragglers{usual: usual}
}

func (r *Race) measure(ran time.Duration) {
	if s := r.stragglers; s != nil {
		s.recent = append(s.recent[max(0, len(s.recent)-medianOf+1):], max(1, ran))
		s.usual = slices.Sorted(slices.Values(s.recent))[(len(s.recent)-1)/2]
	}
}

// NextStraggler drops the attempts that have ended from its watch, and says when the oldest will have run too long.
func (r *Race) NextStraggler(roundTrip time.Duration) proto.Time {
	if r == nil || r.stragglers == nil || r.table.stopped != nil {
		return proto.Never
	}
	s := r.stragglers
	for len(s.started) > 0 {
		oldest := s.started[0]
		if lead := &r.table.attempts[oldest.index]; lead.state == Granted && lead.number == oldest.number {
			break
		}
		s.started = s.started[1:]
	}
	if len(s.started) == 0 || s.usual == 0 {
		return proto.Never
	}
	return s.started[0].at + max(time.Duration(stragglerFactor*float64(s.usual)), leastStraggle) + 2*roundTrip
}

// AddSeconds queues a second attempt for each straggler that has had none, in the group that groupFor gives
// for that of its task. It returns how many.
func (r *Race) AddSeconds(now proto.Time, roundTrip time.Duration, groupFor func(group int) int) (added int) {
	for due := r.NextStraggler(roundTrip); due <= now; due = r.NextStraggler(roundTrip) {
		lead := &r.table.attempts[r.stragglers.started[0].index]
		r.stragglers.started = r.stragglers.started[1:]
		if r.extras[lead.Index()] == nil {
			r.add(lead.Index(), groupFor(lead.Group()))
			added++
		}
	}
	return added
}

// SlowWorkers is those that run the leading attempts of stragglers, in no order.
func (r *Race) SlowWorkers() (slow []*fleet.Worker) {
	for index := range r.extras {
		if v := r.table.attempts[index].worker; v != nil {
			slow = append(slow, v)
		}
	}
	return slow
}

// SlowVersion changes whenever SlowWorkers may have lost one.
func (r *Race) SlowVersion() int { return r.decided }

// forgive lets a task straggle afresh, since what looked slow was only a late hand-back.
func (r *Race) forgive(now proto.Time, index int) {
	extras := r.Extras(index)
	if extras == nil || r.stragglers == nil || extras[0].number > 1 { // or else it has run, and failed
		return
	}
	delete(r.extras, index)
	if lead := &r.table.attempts[index]; lead.state == Granted {
		r.noteLead(now, lead.index, lead.number)
	}
}
