package task

import (
	"iter"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Finish gives an idle task its result, and frees or skips the tasks that come after it.
func (t *Table) Finish(now proto.Time, a *Attempt, r *job.Result) {
	if t.remakes.waiters != nil && t.Remaking(a.Index()) {
		t.refinish(a, new(*r)) // a copy, or every result would be on the heap
		return
	}
	id := t.tasks[a.index].ID
	t.deliver(now, a, r)
	switch {
	case !t.IsGraph() || t.stopped != nil:
	case r.State == job.Succeeded:
		t.unblockAfter(a.Index())
	default:
		t.skipAfter(now, a.Index(), id)
	}
}

func (t *Table) deliver(now proto.Time, a *Attempt, as *job.Result) {
	a.end()
	index, summary, r := a.Index(), t.cfg.Summary, t.cfg.Job.NewResult()
	*r = *as
	r.Index, r.ID, r.Attempt = index, t.tasks[index].ID, a.Number()
	r.Queued = max(0, now-r.Ran-t.AddedAt(index))

	// A retry of the job needs the task. A cancelled one is taken up only from a job that is a retry itself,
	// and otherwise matters only to those that come after it.
	var kept *job.Task
	if r.State != job.Succeeded && (r.State != job.Cancelled || t.IsGraph() || t.cfg.Spec.Origin != nil) && !summary.Setbacks.Overflow {
		kept = new(t.tasks[index])
		summary.Setbacks.Add(index, r.State, kept)
	}
	if p := job.ProductOf(r, &t.tasks[index]); p != nil {
		kept = &p.Task
		t.cfg.Job.Produced(p, t.unfinishedChildren(index))
	}
	if t.cfg.Journal != nil {
		t.cfg.Journal.Note(ledger.Entry{Kind: ledger.TaskEnded, Job: t.cfg.ID, Result: new(*r), Task: kept})
	}
	t.forget(index)
	summary.Counts.Pending--
	summary.Counts.Add(r.State)
}

func (t *Table) unfinishedChildren(index int) (children int) {
	for i := 0; t.IsGraph() && i < len(t.cfg.Graph.Children(index)); i++ {
		if t.attempts[t.cfg.Graph.Children(index)[i]].state != Ended {
			children++
		}
	}
	return children
}

// forget keeps only the id of a task that has ended, since its input may be large.
func (t *Table) forget(index int) {
	task := &t.tasks[index]
	if task.Overrides != nil || task.Order != nil {
		t.cfg.Job.Leaving(task)
	}
	*task = job.Task{ID: task.ID}
	if t.race != nil {
		delete(t.race.extras, index)
	}
	if len(t.suspects) > 0 {
		delete(t.suspects, index)
	}
	if t.pauses != nil {
		t.dropPause(int32(index))
	}
}

func (t *Table) unblockAfter(index int) {
	graph := t.cfg.Graph
	for _, child := range graph.Children(index) {
		graph.Parents[child]--
		if a := &t.attempts[child]; graph.Parents[child] == 0 && a.state == Blocked {
			a.unblock()
			t.release(a)
		}
	}
}

// skipAfter ends all that depends, however indirectly, on a task that did not succeed.
func (t *Table) skipAfter(now proto.Time, index int, id string) {
	fault := job.SkippedAfter(id)
	for next := []int32{int32(index)}; len(next) > 0; next = next[1:] {
		for _, child := range t.cfg.Graph.Children(int(next[0])) {
			if a := &t.attempts[child]; a.state == Blocked {
				a.unblock()
				t.deliver(now, a, &job.Result{State: job.Skipped, Fault: fault})
				next = append(next, child)
			}
		}
	}
}

// Cancel ends one task that has not ended.
func (t *Table) Cancel(now proto.Time, index int, out *proto.Mail) {
	a, r := &t.attempts[index], job.Result{State: job.Cancelled, Fault: job.TaskCancelled()}
	t.race.keepOnly(a, out)
	if a.state != Granted {
		t.lines.withdraw(a)
		t.Finish(now, a, &r)
		return
	}
	out.Send(a.worker.ID, &proto.Settled{Attempts: []proto.AttemptID{t.ID(a)}})
	t.interrupt(now, a, r)
}

// interrupt ends a task whose worker has been told to stop it.
func (t *Table) interrupt(now proto.Time, a *Attempt, r job.Result) {
	r.Worker, r.Boot, r.Ran = a.worker.Info.Name, uint64(a.worker.ID), now-a.grantedAt
	t.cfg.Job.WriteOff(a)
	t.recall(a)
	t.Finish(now, a, &r)
}

// Stopped is what every further task ends as, once the job is halted, cancelled or late. Before that it is nil.
func (t *Table) Stopped() *job.Result { return t.stopped }

// Stop ends as the given result the tasks that are blocked, rest or wait in the job's groups, and the running ones too if asked.
func (t *Table) Stop(now proto.Time, as *job.Result, lines iter.Seq2[int, *Line], running bool, out *proto.Mail) {
	outOfLine := t.IsGraph() || t.leased() || t.remakes.waiters != nil || t.Rests()
	t.stopped, t.held = as, false
	for group, line := range lines {
		for line.Len() > 0 {
			lead := &t.attempts[t.lines.takeNext(group)]
			if lead.state != Waiting {
				t.race.waitingIn(group, lead.Index()).leaveLine()
				continue
			}
			lead.leaveLine()
			t.Finish(now, lead, as)
		}
	}
	counts := &t.cfg.Summary.Counts
	for index := 0; outOfLine && counts.Pending > 0 && index < len(t.attempts); index++ {
		if a := &t.attempts[index]; a.state == Blocked || a.state == Resting {
			t.lines.withdraw(a)
			t.Finish(now, a, as)
		}
	}
	told := map[*fleet.Worker]bool{}
	for index := 0; running && counts.Running > 0; index++ {
		a := &t.attempts[index]
		if a.state != Granted {
			continue
		}
		if !told[a.worker] {
			told[a.worker] = true
			out.Send(a.worker.ID, &proto.Stop{Job: t.cfg.ID})
		}
		t.interrupt(now, t.race.keepOnly(a, out), *as)
	}
}
