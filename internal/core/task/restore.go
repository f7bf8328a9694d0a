package task

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Restorer puts the tasks of a saved job back where they were. Call Try for each of the job's tries, and then Finish.
type Restorer struct {
	table *Table
	saved *ledger.SavedJob
}

// Restore fills an empty table with a saved job's tasks, all idle. Groups are as for [Table.Add].
func Restore(t *Table, saved *ledger.SavedJob, tasks []job.Task, groupOf func(i int) int) Restorer {
	t.cfg.Summary.Counts, t.cfg.Summary.Setbacks = saved.Counts, saved.Setbacks
	t.extend(tasks, groupOf)
	return Restorer{t, saved}
}

// Try gives a task back what it had used up.
func (r Restorer) Try(try *ledger.Try) *Attempt {
	a := &r.table.attempts[try.Index]
	a.number, a.failures, a.terms = int32(try.Attempt), uint16(try.Failures), Terms{Lane: try.Lane.Lane(), Ahead: try.Ahead}
	if race := r.table.race; race != nil && try.Issued > 0 {
		race.issued[try.Index] = int32(try.Issued)
	}
	if try.Due > 0 {
		r.table.beginPause(a.index, r.table.cfg.Arrival+try.Due)
	}
	if len(try.LostOn) > 0 {
		r.table.suspect(try.Index, suspicion{workers: slices.Clone(try.LostOn), blamed: try.Blamed, seclusion: try.Seclusion})
	}
	return a
}

// Grant puts an attempt back on the worker that had it.
func (r Restorer) Grant(now proto.Time, a *Attempt, v *fleet.Worker, at proto.Time) {
	t := r.table
	a.grantedAt = at
	t.bind(a, v)
	t.cfg.Summary.Counts.Running++
	if t.race != nil {
		t.race.noteLead(now, a.index, a.number)
	}
}

// Finish has the other unfinished tasks wait. Unless the job has stopped, it also skips the dependants of
// a failure, since the journal may have been cut off between the failure's entry and theirs.
func (r Restorer) Finish(now proto.Time) {
	t := r.table
	var failed []int
	for index := 0; t.IsGraph() && index < len(t.attempts); index++ {
		if ledger.HasSucceeded(r.saved, index) {
			for _, child := range t.cfg.Graph.Children(index) {
				t.cfg.Graph.Parents[child]--
			}
		} else if !ledger.Unfinished(r.saved, index) {
			failed = append(failed, index)
		}
	}
	t.cfg.Job.Unblocking(nil)
	for index := range t.attempts {
		switch a := &t.attempts[index]; {
		case !ledger.Unfinished(r.saved, index):
			a.end()
		case a.state == Idle:
			t.cfg.Summary.Counts.Pending++
			t.enter(a)
		}
	}
	for i := 0; i < len(failed) && r.saved.Stopped == 0; i++ {
		t.skipAfter(now, failed[i], t.tasks[failed[i]].ID)
	}
}
