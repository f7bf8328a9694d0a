package sim

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
)

// tenure is a job at one owner, as far as that owner's messages and results show it.
type tenure struct {
	dossier *dossier
	owner   *ownerDaemon
	id      proto.JobRef
	tasks   []custody
	// leftBehind tells, for each attempt that ran when the job moved here, whether it must still be waited for.
	leftBehind []func() bool
}

// custody is where an owner has sent a task.
type custody struct {
	grants []grant // the last, or for a task with replicas all
	ended  bool
}

type grant struct {
	worker     proto.NodeID
	attempt    int
	writtenOff bool
}

func (d *dossier) newTenure(o *ownerDaemon, id proto.JobID) *tenure {
	t := &tenure{dossier: d, owner: o, id: proto.JobRef{Owner: o.peer.ID, Job: id}, tasks: make([]custody, len(d.tasks))}
	d.tenures = append(d.tenures, t)
	return t
}

// noteMove finds the attempts that must stop before the job goes on: those under an id that its
// client knew, on a worker whose link to the new owner is sound and stays so.
func (t *tenure) noteMove(past *job.Past, links *session.Links[*end]) {
	for index, state := range past.States {
		t.tasks[index].ended = job.State(state).Ended()
	}
	for _, x := range t.dossier.running {
		if e := links.To(x.worker.peer.ID); e != nil && slices.Contains(t.dossier.ids, x.job) {
			sound := e.sound()
			t.leftBehind = append(t.leftBehind, func() bool { return x.state != over && sound() })
		}
	}
}

func (t *tenure) overlaps() bool {
	return slices.ContainsFunc(t.leftBehind, func(runs func() bool) bool { return runs() })
}

func (t *tenure) noteResume(tries []ledger.Try, results []job.Result) {
	for _, try := range tries {
		t.noteGrant(try.Index, try.Worker, try.Attempt)
	}
	for _, r := range results {
		if t.tasks[r.Index].ended {
			t.dossier.referee.fail("task %d of durable job %d has a second result in the ledger", r.Index, t.dossier.number)
		}
		t.tasks[r.Index].ended = true
	}
}

func (t *tenure) noteGrant(index int, worker proto.NodeID, attempt int) {
	d := t.dossier
	if p := d.tasks[index].pause; worker != 0 && d.referee.now < p.ends && (t == p.began || slices.Contains(d.tenures[p.tenures:], t)) {
		d.referee.fail("task %d of job %d is granted at %s before its pause is over", index, d.number, t.owner.name)
	}
	c := &t.tasks[index]
	c.grants = slices.DeleteFunc(c.grants, func(g grant) bool { return d.replicas() == 1 || g.worker == worker })
	c.grants = append(c.grants, grant{worker: worker, attempt: attempt})
}

func (t *tenure) noteWriteOff(worker proto.NodeID) {
	for _, c := range t.tasks {
		for i := range c.grants {
			c.grants[i].writtenOff = c.grants[i].writtenOff || c.grants[i].worker == worker
		}
	}
}

// audit checks a result as its owner makes it.
func (t *tenure) audit(r *job.Result) {
	d, c := t.dossier, &t.tasks[r.Index]
	ran, lost := r.State == job.Succeeded || r.State == job.Failed, r.State == job.Lost
	// Such a leader may take its successor's attempt for its own, but can commit and tell nothing.
	deposed := d.spec.Durable && t.owner != t.owner.f.journal.leader
	from := slices.IndexFunc(c.grants, func(g grant) bool { return bytes.Equal(r.Output, d.output(r.Index, g.worker, g.attempt)) })
	problem := ""
	switch {
	case c.ended:
		problem = "is a second result"
	case d.spec.IsGang() && (lost && !d.adoptable(r.Index) || r.Fault != nil && r.Fault.Code == job.FaultGang): // it shares the fate of another task
	case ran && !deposed && from < 0:
		problem = fmt.Sprintf("is from %q, while %+v was granted last", r.Output, c.grants)
	case ran && from >= 0 && c.grants[from].writtenOff:
		problem = "is from an attempt that was written off"
	case lost && d.adoptable(r.Index) && !deposed:
		problem = "is lost, though the task could have been adopted"
	case lost && !d.spec.AtMostOnce && !d.kills(r.Index) && d.referee.seemingDeaths() == 0:
		problem = "is lost, though the task is innocent"
	case lost && !d.spec.AtMostOnce && r.Attempt < lossBudget,
		r.State == job.Skipped && len(d.work.Parents(r.Index)) == 0,
		r.State == job.TimedOut && d.spec.Deadline == 0:
		problem = fmt.Sprintf("is %v for no reason", r.State)
	}
	c.ended = true
	if problem != "" {
		d.referee.fail("the result of task %d of job %d at %s %s", r.Index, d.number, t.owner.name, problem)
	}
}
