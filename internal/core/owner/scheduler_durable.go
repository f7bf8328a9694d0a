package owner

import (
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// resumePatience is how long a new leader waits for the workers that had its tasks. They may
// have to find it by gossip first.
const resumePatience = 15 * time.Second

// note records a change, if the job is durable.
func (j *Job) note(e ledger.Entry) {
	if j.journal != nil {
		e.Job = j.ID
		*j.journal = append(*j.journal, e)
	}
}

func (j *Job) noteTasks(tasks []job.Task) {
	for j.journal != nil && len(tasks) > 0 {
		e := ledger.Entry{Kind: ledger.Added}
		for ; len(tasks) > 0 && len(e.Data) < proto.MessageBytes; tasks = tasks[1:] {
			e.Data, _ = tasks[0].MarshalMsg(e.Data) // plain fields cannot fail
			e.Number++
		}
		j.note(e)
	}
}

func (j *Job) noteTry(index int) {
	if j.journal == nil {
		return
	}
	t, record := &j.progress[index], j.suspects[index]
	try := &ledger.Try{
		Index: index, Attempt: int(t.attempt), Failures: int(t.failures), Lane: t.lane, Ahead: t.ahead,
		LostOn: record.workers, Blamed: record.blamed, Seclusion: j.groups[t.group].need.Seclusion,
	}
	if v := t.worker; v != nil {
		try.Worker, try.Name, try.Granted = v.id, v.info.Name, t.granted-j.arrival
		try.Site, _ = v.info.Label(j.Spec.Spread.Label)
	}
	j.note(ledger.Entry{Kind: ledger.Tried, Try: try})
}

// Resume takes over the jobs of a ledger, before any worker is up, and numbers new ones after
// lastJob. Wall is the time that batches carry. It returns the jobs in the order given, with nil
// for one that was never acknowledged.
func (s *Scheduler) Resume(now proto.Time, wall int64, lastJob proto.JobID, saved []ledger.SavedJob, out *Outbox) ([]*Job, error) {
	s.lastJob = lastJob
	jobs := make([]*Job, len(saved))
	for i := range saved {
		from := &saved[i]
		j := &Job{
			ID: from.ID, Spec: from.Spec, State: from.State, Class: hybrid.Class(from.Class), Counts: from.Counts, sealed: true,
			arrival: now - max(0, proto.Time(wall-from.Submitted)), journal: &s.journal, Outline: from.Outline, Setbacks: from.Setbacks,
		}
		if !from.Sealed {
			j.note(ledger.Entry{Kind: ledger.Forgotten})
			continue
		}
		if jobs[i] = j; !j.State.Ended() {
			if err := s.resume(now, j, from, out); err != nil {
				return nil, fmt.Errorf("job %d: %w", j.ID, err)
			}
		}
	}
	s.settle(now, out)
	return jobs, nil
}

func (s *Scheduler) resume(now proto.Time, j *Job, from *ledger.SavedJob, out *Outbox) (err error) {
	j.tasks = make([]job.Task, 0, j.Counts.Total)
	for _, data := range from.Tasks {
		for len(data) > 0 {
			var task job.Task
			if data, err = task.UnmarshalMsg(data); err != nil {
				return err
			}
			j.tasks = append(j.tasks, task)
		}
	}
	if len(j.tasks) != j.Counts.Total {
		return fmt.Errorf("it has %d of its %d tasks", len(j.tasks), j.Counts.Total)
	}
	j.Outline.Add(0, j.tasks)
	return s.goOn(now, j, from, out)
}

// goOn enters a job that has its tasks, and puts each where it was.
func (s *Scheduler) goOn(now proto.Time, j *Job, from *ledger.SavedJob, out *Outbox) error {
	var refusal *job.Error
	if j.graph, refusal = job.NewGraph(&j.Spec, j.tasks); refusal != nil {
		return refusal
	}
	if j.sited = from.Site != nil; j.sited {
		j.site = *from.Site
	}
	s.enter(now, j, j.tasks)
	s.groupTasks(j, j.tasks)
	for index := range j.progress {
		j.progress[index].ended = !from.Unfinished(index)
	}
	for _, try := range from.Tries {
		s.resumeTry(now, j, try)
	}
	if len(from.Tries) > 0 || from.Results.Count > 0 {
		j.State, j.started = job.Running, j.arrival
	}
	if j.budgeted() { // the ledger has no prices, so each result is taken to have had its part
		j.spent = j.Spec.QoS.Budget * float64(from.Results.Count) / float64(j.Counts.Total)
	}
	j.resumeWaiting(now, from, out)
	if from.Stopped > 0 {
		cause := stopCauses[from.Stopped-1]
		s.stop(now, j, cause, cause != halted || j.Spec.HaltNow, out)
	}
	s.haltIfDue(now, j, out)
	s.changed(j)
	return nil
}

// resumeWaiting also skips the dependants of a failure whose entries were cut off from the failure's.
func (j *Job) resumeWaiting(now proto.Time, from *ledger.SavedJob, out *Outbox) {
	var failed []int
	for index := 0; j.graph != nil && index < len(j.progress); index++ {
		if from.HasSucceeded(index) {
			for _, child := range j.graph.Children[index] {
				j.graph.Parents[child]--
			}
		} else if j.progress[index].ended {
			failed = append(failed, index)
		}
	}
	j.noteReady()
	for index := range j.progress {
		if t := &j.progress[index]; !t.ended && t.worker == nil {
			if j.Counts.Pending++; !j.blocked(index) {
				j.groups[t.group].put(index, false)
			}
		}
	}
	for i := 0; i < len(failed) && from.Stopped == 0; i++ {
		j.passOn(now, failed[i], false, j.tasks[failed[i]].ID, out)
	}
}

func (s *Scheduler) resumeTry(now proto.Time, j *Job, try ledger.Try) {
	t := &j.progress[try.Index]
	t.attempt, t.failures, t.lane, t.ahead = int32(try.Attempt), uint16(try.Failures), try.Lane, try.Ahead
	if len(try.LostOn) > 0 {
		j.suspect(try.Index, suspicion{workers: slices.Clone(try.LostOn), blamed: try.Blamed})
		s.seclude(j, t, try.Seclusion)
	}
	if try.Worker == 0 {
		return
	}
	v := s.absent[try.Worker]
	if v == nil {
		v = &workerView{id: try.Worker, info: &proto.WorkerInfo{Name: try.Name, Labels: map[string]string{}}, gone: true, unlinked: now}
		s.awaitReturn(v, now+resumePatience)
	}
	v.info.Labels[j.Spec.Spread.Label] = try.Site
	t.granted = min(now, j.arrival+try.Granted)
	j.expectEnd(t.granted, j.estimate.Mean())
	j.bind(t, v)
	if j.Counts.Running++; j.speculation != nil {
		j.speculation.started = append(j.speculation.started, start{try.Index, t.attempt, now})
	}
}
