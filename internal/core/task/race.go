package task

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// A task straggles once it has run for half as long again as the job's median task.
	stragglerFactor = 1.5
	// leastStraggle keeps the scheduler's own delays from looking like a slow worker.
	leastStraggle = 10 * time.Millisecond
	medianOf      = 63 // recent tasks
)

// Race gives a task that straggles a second attempt beside its leading one. The first of the two to succeed
// decides the task. If the leading one fails or is lost, the second takes the lead.
//
// A second attempt waits or runs only while the leading one is granted. A task gets only one, which is kept,
// idle, once it is over. A nil Race has no second attempts.
type Race struct {
	table   *Table
	seconds map[int]*Attempt // by task
	started []start          // leading attempts in order, until they straggle or are found to have ended
	recent  []time.Duration
	usual   time.Duration // their median, or before any has finished the estimate
}

type start struct {
	index, number int32
	at            proto.Time
}

// StartRace has the table watch for stragglers, with an estimate of a usual task or zero.
func (t *Table) StartRace(usual time.Duration) {
	t.race = &Race{table: t, seconds: map[int]*Attempt{}, usual: usual}
}

// Race is nil unless StartRace was called.
func (t *Table) Race() *Race { return t.race }

func (r *Race) measure(ran time.Duration) {
	r.recent = append(r.recent[max(0, len(r.recent)-medianOf+1):], max(1, ran))
	r.usual = slices.Sorted(slices.Values(r.recent))[(len(r.recent)-1)/2]
}

// NextStraggler drops the attempts that have ended from its watch, and says when the oldest will have run too long.
func (r *Race) NextStraggler(roundTrip time.Duration) proto.Time {
	if r == nil || r.table.stopped != nil {
		return proto.Never
	}
	for len(r.started) > 0 {
		oldest := r.started[0]
		if lead := &r.table.attempts[oldest.index]; lead.state == Granted && lead.number == oldest.number {
			break
		}
		r.started = r.started[1:]
	}
	if len(r.started) == 0 || r.usual == 0 {
		return proto.Never
	}
	return r.started[0].at + max(time.Duration(stragglerFactor*float64(r.usual)), leastStraggle) + 2*roundTrip
}

// AddSeconds queues a second attempt for each straggler that has had none, in the group that groupFor gives
// for that of its task. It returns how many.
func (r *Race) AddSeconds(now proto.Time, roundTrip time.Duration, groupFor func(group int) int) (added int) {
	for due := r.NextStraggler(roundTrip); due <= now; due = r.NextStraggler(roundTrip) {
		lead := &r.table.attempts[r.started[0].index]
		r.started = r.started[1:]
		if r.seconds[lead.Index()] == nil {
			second := &Attempt{index: lead.index, group: int32(groupFor(lead.Group()))}
			r.seconds[lead.Index()] = second
			r.table.lines.put(second, false)
			added++
		}
	}
	return added
}

// SlowWorkers is those that run the leading attempts of stragglers, in order.
func (r *Race) SlowWorkers() (slow []proto.NodeID) {
	for index := range r.seconds {
		if v := r.table.attempts[index].worker; v != nil {
			slow = append(slow, v.ID)
		}
	}
	slices.Sort(slow)
	return slices.Compact(slow)
}

// Running counts the second attempts that hold slots. The job's Counts do not.
func (r *Race) Running() (count int) {
	if r == nil {
		return 0
	}
	for _, second := range r.seconds {
		if second.state == Granted {
			count++
		}
	}
	return count
}

// Second is nil for a task that has had none.
func (r *Race) Second(index int) *Attempt {
	if r == nil {
		return nil
	}
	return r.seconds[index]
}

func (r *Race) bothGranted(index int) bool {
	second := r.Second(index)
	return second != nil && second.state == Granted
}

// next is the attempt of a task that has come to the front of a line, and a number that neither attempt has had.
func (r *Race) next(now proto.Time, lead *Attempt) (_ *Attempt, number int32) {
	number = lead.number + 1
	second := r.seconds[lead.Index()]
	if second != nil {
		number = max(number, second.number+1)
	}
	if lead.state != Waiting {
		return second, number
	}
	r.started = append(r.started, start{lead.index, number, now})
	return lead, number
}

// lead makes a granted attempt the leading one of its task, and returns it there. The groups and the tallies stay.
func (r *Race) lead(a *Attempt) *Attempt {
	lead := &r.table.attempts[a.index]
	a.worker, lead.worker = lead.worker, a.worker
	a.state, lead.state = lead.state, a.state
	a.number, lead.number = lead.number, a.number
	a.terms, lead.terms = lead.terms, a.terms
	a.grantedAt, lead.grantedAt = lead.grantedAt, a.grantedAt
	return lead
}

// drop ends one of two granted attempts, and lets the other go on alone.
func (r *Race) drop(a *Attempt) {
	r.table.unbind(a)
	if second := r.seconds[a.Index()]; a != second {
		r.table.noteTry(r.lead(second))
	}
}

// keepOnly stops or withdraws the other attempt of a task, and returns the given one as the leading one.
func (r *Race) keepOnly(a *Attempt, out *proto.Mail) *Attempt {
	second := r.Second(a.Index())
	if second == nil {
		return a
	}
	t, lead := r.table, r.lead(a)
	if second.state == Granted {
		out.Send(second.worker.ID, &proto.Settled{Attempts: []proto.AttemptID{t.ID(second)}})
		t.cfg.Job.WriteOff(second)
		t.unbind(second)
	} else {
		t.lines.withdraw(second)
	}
	return lead
}

// forgive lets a task straggle afresh, since what looked slow was only a late hand-back.
func (r *Race) forgive(now proto.Time, index int) {
	second := r.Second(index)
	if second == nil || second.number > 1 { // or else it has run, and failed
		return
	}
	delete(r.seconds, index)
	if lead := &r.table.attempts[index]; lead.state == Granted {
		r.started = append(r.started, start{lead.index, lead.number, now})
	}
}
