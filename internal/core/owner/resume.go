package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// leaderAdoptionTimeout is how long a new leader waits for the workers that had its tasks. They may
// have to find it by gossip first.
const leaderAdoptionTimeout = 15 * time.Second

// Move is what a job brings from its last owner.
type Move struct {
	*job.Past // valid
	Former    []proto.JobRef
	// NotBefore holds the job back, while workers that may have its old attempts have yet to link.
	NotBefore proto.Time
}

// resumer goes on with jobs that began elsewhere: the durable ones of an earlier leader, those of a scheduler that has stopped,
// and those that clients move here.
type resumer struct {
	jobs      *roster
	queuer    *queuer
	grouper   *grouper
	outcomes  *outcomes
	admission *admission
	presence  *presence
	leasing   *leasing
	holds     *holds
}

func fromSaved(arrival proto.Time, saved *ledger.SavedJob) *Job {
	return &Job{ID: saved.ID, Spec: saved.Spec, State: saved.State, Class: hybrid.Class(saved.Class), sealed: !saved.Open, streamed: saved.Streamed, arrival: arrival}
}

// Ended is a job that was saved after its end. A scheduler answers questions about it, and keeps nothing of it.
func Ended(arrival proto.Time, saved *ledger.SavedJob, tag any) *Job {
	j := fromSaved(arrival, saved)
	j.Summary, j.Tag = task.Summary{Counts: saved.Counts, Outline: saved.Outline, Setbacks: saved.Setbacks}, tag
	j.tasks.Init(task.Config{Arrival: arrival})
	return j
}

// Save puts into a zero SavedJob what [Scheduler.Resume] needs of a job. The shell adds its times, results and site.
func (j *Job) Save(saved *ledger.SavedJob) {
	saved.ID, saved.Spec, saved.State, saved.Class = j.ID, j.Spec, j.State, uint8(j.Class)
	saved.Counts, saved.Outline, saved.Setbacks = j.Counts, j.Outline, j.Setbacks
	saved.Sealed, saved.Open = true, !j.sealed
	if j.State.Ended() {
		return
	}
	left := task.Save(&j.tasks)
	saved.State, saved.Stopped, saved.Streamed = job.Pending, 1+slices.Index(stopCauses, j.tasks.Stopped()), j.streamed
	saved.Counts.Pending, saved.Counts.Running, saved.Counts.Succeeded = 0, 0, j.Counts.Succeeded+left.Remaking
	saved.Tasks, saved.Tries, saved.Ended = left.Tasks, left.Tries, left.Ended
	saved.Succeeded = left.Ended // that only frees their dependants, and those of a failure have been skipped already
}

// resume is nil for a job that was never acknowledged. Wall is the time that batches carry.
func (r *resumer) resume(now proto.Time, wall int64, saved *ledger.SavedJob, out *Outbox) (*Job, error) {
	if !saved.Sealed {
		r.jobs.journal.Note(ledger.Entry{Kind: ledger.Forgotten, Job: saved.ID})
		return nil, nil
	}
	arrival := now - max(0, proto.Time(wall-saved.Submitted))
	if saved.State.Ended() {
		return Ended(arrival, saved, nil), nil
	}
	j := fromSaved(arrival, saved)
	tasks, err := ledger.DecodeTasks(saved)
	if err != nil {
		return nil, err
	}
	j.Outline.Add(0, tasks)
	if refusal := r.restore(now, j, tasks, saved, out); refusal != nil {
		return nil, refusal
	}
	if len(saved.Outline.Runs) > 0 { // Save has only stand-ins for the tasks that have ended
		j.Outline = saved.Outline
	}
	return j, nil
}

// takeOver leaves the job behind a fence that never falls, so that the cancels which came with it can follow before anything starts.
func (r *resumer) takeOver(now proto.Time, sub *Submission, past *job.Past, out *Outbox) (*Job, *job.Error) {
	j, stopped := newJob(now, r.jobs.lastID+1, sub), 0
	j.fence = &fence{earliest: proto.Never, latest: proto.Never}
	startTiming(&j.Spec, past.Age, past.Memo.Met)
	if j.Spec.Deadline > 0 {
		if past.Age >= j.Spec.Deadline {
			stopped = 1 + slices.Index(stopCauses, pastDeadline)
		}
		j.Spec.Deadline = max(1, j.Spec.Deadline-past.Age)
	}
	saved := ledger.FromPast(sub.Tasks, past, stopped)
	j.Outline.Add(0, sub.Tasks)
	fillGaps(sub.Tasks, past)
	if refusal := r.restore(now, j, sub.Tasks, saved, out); refusal != nil {
		return nil, refusal
	}
	j.held.spent = past.Memo.Spent
	return j, nil
}

// fillGaps puts stand-ins for the tasks that did not come, so that they add no need of their own.
func fillGaps(tasks []job.Task, past *job.Past) {
	first := slices.Index(past.States, byte(job.Pending))
	for index := 0; first >= 0 && index < len(tasks); index++ {
		if !past.Brings(index) {
			tasks[index].Func = tasks[first].Func
		}
	}
}

// restore enters a job, and puts each task where it was.
func (r *resumer) restore(now proto.Time, j *Job, tasks []job.Task, saved *ledger.SavedJob, out *Outbox) *job.Error {
	graph, refusal := job.NewGraph(&j.Spec, tasks)
	if refusal != nil {
		return refusal
	}
	begun := len(saved.Tries) > 0 || saved.Counts.Succeeded+saved.Counts.Failures() > 0 // then its wait is over, whatever this clock says
	held := j.mustWait(now) && !begun
	j.heldFor = min(now, j.delayEnds()) - j.arrival
	r.admission.enter(now, j, tasks, graph, held, out)
	if saved.Site != nil {
		j.affinity.setSite(*saved.Site)
	}
	sorting := r.grouper.sort(j, tasks)
	restorer := task.Restore(&j.tasks, saved, tasks, sorting.groupOf)
	for i := range saved.Tries {
		try := &saved.Tries[i]
		a := restorer.Try(try)
		r.grouper.seclude(j, a)
		if try.Worker != 0 {
			granted := min(now, j.arrival+try.Granted)
			j.progress.ExpectEnd(granted, j.times.Mean())
			restorer.Grant(now, a, r.absentWorker(now, try, j.Spec.Spread.Label), granted)
		}
	}
	if !held && (len(saved.Tries) > 0 || saved.Results.Count > 0) {
		j.State = job.Running
		j.progress.Start(j.arrival)
	}
	if j.budgeted() { // the ledger has no prices, so each result is taken to have had its part
		j.held.spent = j.Spec.QoS.Budget * float64(saved.Results.Count) / float64(j.Counts.Total)
	}
	for index := 0; len(j.Setbacks.Products) > 0 && index < len(tasks); index++ {
		if products := r.jobs.supply.productsOf(j); ledger.Unfinished(saved, index) {
			products.Use(&tasks[index])
		}
	}
	restorer.Finish(now)
	if saved.Stopped > 0 {
		cause := stopCauses[saved.Stopped-1]
		r.outcomes.stop(now, j, cause, cause != halted || j.Spec.HaltNow, out)
	}
	r.holds.skipIfBroken(now, j, out)
	r.outcomes.haltIfDue(now, j, out)
	if j.lease != nil {
		r.leasing.restore(now, j, out)
	}
	r.queuer.changed(j)
	return nil
}

// absentWorker stands for the worker that had an attempt, until that links. Of its labels, only those that jobs spread over are known.
func (r *resumer) absentWorker(now proto.Time, try *ledger.Try, spreadLabel string) *fleet.Worker {
	v := r.presence.absent[try.Worker].worker
	if v == nil {
		v = fleet.Unlinked(now, try.Worker, try.Name)
		r.presence.await(v, now+leaderAdoptionTimeout)
	}
	v.LearnLabel(spreadLabel, try.Site)
	return v
}
