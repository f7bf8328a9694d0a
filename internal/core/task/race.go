package task

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Race gives a task extra attempts beside its leading one: a second if it straggles, or its replicas. The first to succeed
// decides the task. If the leading one fails or is lost, another takes the lead.
//
// An extra attempt waits or runs only while the leading one is granted, and is kept, idle, once it is over. A nil Race has none.
type Race struct {
	table   *Table
	extras  map[int][]*Attempt // by task
	running int                // of those
	decided int                // how many times a task with extra attempts has come down to one
	// issued is the last number that an extra attempt of a task was given. It outlasts the task, which may be made again.
	issued map[int]int32
	// It has one of these two.
	stragglers *stragglers
	replicas   *replicas
}

func newRace(t *Table) *Race {
	return &Race{table: t, extras: map[int][]*Attempt{}, issued: map[int]int32{}}
}

// Race is nil unless WatchStragglers or Replicate was called.
func (t *Table) Race() *Race { return t.race }

// Running counts the extra attempts that hold slots. The job's Counts do not.
func (r *Race) Running() int {
	if r == nil {
		return 0
	}
	return r.running
}

// Extras is those of a task, in any state.
func (r *Race) Extras(index int) []*Attempt {
	if r == nil {
		return nil
	}
	return r.extras[index]
}

// Whereabouts yields the workers of each running task. The slice is good only during the call.
func (t *Table) Whereabouts(yield func([]*fleet.Worker) bool) {
	var workers []*fleet.Worker
	for index, running := 0, t.cfg.Summary.Counts.Running; running > 0; index++ {
		if t.attempts[index].state != Granted {
			continue
		}
		running, workers = running-1, append(workers[:0], t.attempts[index].worker)
		for _, a := range t.race.Extras(index) {
			if a.state == Granted {
				workers = append(workers, a.worker)
			}
		}
		if !yield(workers) {
			return
		}
	}
}

// find is the first of a task's extra attempts that matches, or nil.
func (r *Race) find(index int, matches func(*Attempt) bool) *Attempt {
	extras := r.Extras(index)
	if at := slices.IndexFunc(extras, matches); at >= 0 {
		return extras[at]
	}
	return nil
}

func (r *Race) granted(index int) *Attempt {
	return r.find(index, func(a *Attempt) bool { return a.state == Granted })
}

func (r *Race) waitingIn(group, index int) *Attempt {
	return r.find(index, func(a *Attempt) bool { return a.state == Waiting && a.Group() == group })
}

// add queues an extra attempt of a task in a group.
func (r *Race) add(index, group int) {
	a := r.find(index, func(a *Attempt) bool { return a.state == Idle })
	if a == nil {
		a = &Attempt{index: int32(index)}
		r.extras[index] = append(r.extras[index], a)
	}
	a.Regroup(group)
	r.table.lines.put(a, false)
}

// next is the attempt of a task that has come to the front of a group's line, and a number that none of its attempts has had.
func (r *Race) next(now proto.Time, lead *Attempt, group int) (_ *Attempt, number int32) {
	number = max(lead.number, r.issued[lead.Index()]) + 1
	if lead.state != Waiting {
		r.running++
		r.issued[lead.Index()] = number
		return r.waitingIn(group, lead.Index()), number
	}
	r.noteLead(now, lead.index, number)
	return lead, number
}

// noteLead is for the attempt with which a task begins to run.
func (r *Race) noteLead(now proto.Time, index, number int32) {
	if s := r.stragglers; s != nil {
		s.started = append(s.started, start{index, number, now})
	}
	r.review(int(index))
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

// drop ends one of several granted attempts, and lets the others go on.
func (r *Race) drop(a *Attempt) {
	r.table.unbind(a)
	r.running--
	r.decided++
	r.countSpent(a.Index(), 1)
	if a == &r.table.attempts[a.index] {
		r.table.noteTry(r.lead(r.granted(a.Index())))
	}
}

// keepOnly stops or withdraws the other attempts of a task, and returns the given one as the leading one.
func (r *Race) keepOnly(a *Attempt, out *proto.Mail) *Attempt {
	extras := r.Extras(a.Index())
	if extras == nil {
		return a
	}
	t, lead := r.table, r.lead(a)
	r.decided++
	for _, other := range extras {
		if other.state == Granted {
			out.Send(other.worker.ID, &proto.Settled{Attempts: []proto.AttemptID{t.ID(other)}})
			t.cfg.Job.WriteOff(other)
			t.unbind(other)
			r.running--
		} else {
			t.lines.withdraw(other)
		}
	}
	if r.replicas != nil {
		delete(r.replicas.spent, lead.Index())
	}
	return lead
}

// replace is for an attempt that was dropped before it had started.
func (r *Race) replace(a *Attempt, led bool) {
	if r.replicas != nil {
		r.countSpent(a.Index(), -1)
	} else if !led && r.table.stopped == nil {
		r.table.lines.put(a, true)
	}
}
