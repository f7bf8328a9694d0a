package task

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/pq"
)

// A task that may not start yet rests outside the lines, so no slot is sought for it and it makes no backlog.
// All of a job's tasks rest while the job is held, and one rests alone for the pause before its next attempt.

// pauses is the tasks that wait for their next attempts. A nil one is empty.
type pauses struct {
	byTask map[int32]*pause
	queue  pq.Queue[*pause]
	latest proto.Time // no pause ends after it
}

type pause struct {
	index int32
	ends  proto.Time
	place pq.Place
}

func (p *pause) Place() *pq.Place { return &p.place }

func (p *pause) Before(other *pause) bool {
	return p.ends < other.ends || p.ends == other.ends && p.index < other.index
}

func (ps *pauses) of(index int32) *pause {
	if ps == nil {
		return nil
	}
	return ps.byTask[index]
}

func (t *Table) beginPause(index int32, ends proto.Time) {
	if t.pauses == nil {
		t.pauses = &pauses{byTask: map[int32]*pause{}, latest: ends}
	}
	p := &pause{index: index, ends: ends}
	t.pauses.byTask[index], t.pauses.latest = p, max(t.pauses.latest, ends)
	t.pauses.queue.Set(p)
}

func (t *Table) dropPause(index int32) {
	p := t.pauses.of(index)
	if p == nil {
		return
	}
	t.pauses.queue.Remove(p)
	delete(t.pauses.byTask, index)
	if len(t.pauses.byTask) == 0 {
		t.pauses = nil
	}
}

// RequeueAt is Requeue for a task that must not start before some time.
func (t *Table) RequeueAt(now proto.Time, a *Attempt, at proto.Time) {
	if at <= now || t.stopped != nil {
		t.Requeue(now, a)
		return
	}
	t.beginPause(a.index, at)
	a.rest()
	t.noteTry(a)
}

// EndPauses puts the tasks whose pauses are over back in their lines.
func (t *Table) EndPauses(now proto.Time) {
	for t.NextPauseEnd() <= now {
		a := &t.attempts[t.pauses.queue.First().index]
		t.dropPause(a.index)
		if a.state == Resting && !t.held { // one that has moved here may have to wait for its parents again
			a.rise()
			t.putBack(a)
		}
	}
}

// NextPauseEnd is when EndPauses is due.
func (t *Table) NextPauseEnd() proto.Time {
	if t.pauses == nil {
		return proto.Never
	}
	return t.pauses.queue.First().ends
}

// Pauses is how many tasks wait for their next attempts, and a time by which all of those may start.
func (t *Table) Pauses() (tasks int, latest proto.Time) {
	if t.pauses == nil {
		return 0, 0
	}
	return len(t.pauses.byTask), t.pauses.latest
}

// PauseEnd is when a task's next attempt may start, if it waits for that.
func (t *Table) PauseEnd(index int) (_ proto.Time, paused bool) {
	if p := t.pauses.of(int32(index)); p != nil {
		return p.ends, true
	}
	return 0, false
}

// Held reports whether no task may start until Release.
func (t *Table) Held() bool { return t.held }

// Rests reports whether some tasks may be resting.
func (t *Table) Rests() bool { return t.held || t.pauses != nil }

// Release ends the hold that the table began with.
func (t *Table) Release() {
	t.held = false
	for index := range t.attempts {
		if a := &t.attempts[index]; a.state == Resting {
			a.rise()
			t.enter(a)
		}
	}
}

func (t *Table) mustRest(a *Attempt) bool { return t.held || t.pauses.of(a.index) != nil }
