package owner

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

var (
	cancelled    = &job.Result{State: job.Cancelled, Fault: &job.Fault{Code: job.FaultCancelled, Message: "the job was cancelled"}}
	halted       = &job.Result{State: job.Cancelled, Fault: &job.Fault{Code: job.FaultHalted, Message: "the job halted after other tasks failed"}}
	pastDeadline = &job.Result{State: job.TimedOut, Fault: &job.Fault{Code: job.FaultDeadline, Message: "the job's deadline passed"}}
	// stopCauses is stored by place.
	stopCauses = []*job.Result{cancelled, halted, pastDeadline}
)

// Submission is a valid job. The scheduler keeps and changes Tasks.
type Submission struct {
	Spec     job.Spec
	Tasks    []job.Task
	Open     bool // more tasks may be added, until Seal; not for a journal
	Streamed bool // a client takes all of its output
	Tag      any
}

// Submit accepts a job, unless it has a task that no worker could run.
func (s *Scheduler) Submit(now proto.Time, sub Submission, out *Outbox) (*Job, *job.Error) {
	s.sweep()
	j := &Job{Spec: sub.Spec, Tag: sub.Tag, arrival: now, streamed: sub.Streamed, sealed: !sub.Open}
	var err *job.Error
	if j.graph, err = job.NewGraph(&j.Spec, sub.Tasks); err == nil {
		err = s.checkNeeds(j, sub.Tasks)
	}
	if err != nil {
		return nil, err
	}
	s.lastJob++
	j.ID = s.lastJob
	s.enter(now, j, sub.Tasks)
	if s.id.Durable() {
		j.journal = &s.journal
		j.note(ledger.Entry{Kind: ledger.Begun, Spec: new(j.Spec)})
		j.noteTasks(sub.Tasks)
		j.note(ledger.Entry{Kind: ledger.Sealed})
	}
	s.append(now, j, sub.Tasks, out)
	return j, nil
}

func (s *Scheduler) enter(now proto.Time, j *Job, tasks []job.Task) {
	s.jobs[j.ID], j.estimate, j.busySince = j, s.classifier.guess(&j.Spec, tasks), now
	if j.sizes = sizesOf(j, tasks); j.Spec.QoS.Choosy() && !j.estimate.Known() && s.policy.Pooled {
		j.estimate.Lasted(s.classifier.cutoffFor(j)) // or it would take any slot until it had proved long
	}
	j.tenant = s.tenants.named(j.Spec.Tenant)
	s.tenants.addJob(j.tenant)
	if j.relaxAt, j.soft = proto.Never, j.Spec.Spread.Soft || j.Spec.Together.Soft; j.Spec.Spread.Label != "" {
		j.running = map[string]int{}
	}
	if j.Spec.Speculate {
		j.speculation = &speculation{twins: map[int]*taskState{}, spares: map[*group]*group{}, usual: j.estimate.Mean()}
	}
}

// Add appends valid tasks to an open job: all of them, or none.
func (s *Scheduler) Add(now proto.Time, j *Job, tasks []job.Task, out *Outbox) *job.Error {
	if j.sealed {
		return job.Errorf(job.Invalid, "job: it is sealed, and takes no more tasks")
	}
	if j.graph != nil || slices.ContainsFunc(tasks, func(t job.Task) bool { return len(t.After()) > 0 }) {
		return job.Errorf(job.Invalid, "job: after: it orders only tasks that are submitted together")
	}
	if err := s.checkNeeds(j, tasks); err != nil {
		return err
	}
	s.append(now, j, tasks, out)
	return nil
}

// Seal lets an open job end once its tasks have.
func (s *Scheduler) Seal(now proto.Time, j *Job, out *Outbox) {
	if !j.sealed {
		j.sealed = true
		s.touch(j)
		s.settle(now, out)
	}
}

// Cancel ends a job's unfinished tasks, and any that are added later.
func (s *Scheduler) Cancel(now proto.Time, j *Job, out *Outbox) {
	if !j.State.Ended() {
		s.stop(now, j, cancelled, true, out)
		s.settle(now, out)
	}
}

// CancelTask ends one task, unless it has ended.
func (s *Scheduler) CancelTask(now proto.Time, j *Job, index int, out *Outbox) *job.Error {
	if index < 0 || index >= j.Counts.Total {
		return job.NoSuchTask(index, j.Counts.Total)
	}
	if j.State.Ended() || j.progress[index].ended {
		return nil
	}
	result := job.Result{State: job.Cancelled, Fault: job.TaskCancelled()}
	if t := j.keepOnly(index, &j.progress[index], out); t.worker != nil {
		result.Worker, result.Boot, result.Ran = t.worker.info.Name, uint64(t.worker.id), now-t.granted
		out.Send(t.worker.id, &proto.Settled{Attempts: []proto.AttemptID{{Job: j.ID, Index: index, Number: int(t.attempt)}}})
		j.awaitStop(index, t)
		j.release(t)
	} else {
		j.groups[t.group].remove(index)
	}
	j.finish(now, index, result, out)
	s.changed(j)
	s.settle(now, out)
	return nil
}

// SetPaused stops or resumes a job's grants, for a reader that lags.
func (s *Scheduler) SetPaused(now proto.Time, j *Job, paused bool, out *Outbox) {
	if !j.State.Ended() {
		j.Paused = paused
		j.attendToAll()
		s.changed(j)
		s.settle(now, out)
	}
}

// EndsSoon reports whether all of a job's tasks are out, and expected back within a round trip or two.
func (s *Scheduler) EndsSoon(j *Job) bool {
	return j.sealed && j.Counts.Pending == 0 && !slices.ContainsFunc(j.groups, func(g *group) bool { return !s.tiny(g) })
}

// Awaits is the job of an attempt on a worker, or nil if that attempt was written off.
func (s *Scheduler) Awaits(worker proto.NodeID, id proto.AttemptID) *Job {
	if j, v := s.jobs[id.Job], s.fleet.byID[worker]; j.live(v, id) != nil {
		return j
	}
	return nil
}

// Runs reports whether an attempt of a task is out on some worker.
func (j *Job) Runs(index, attempt int) bool {
	out := func(t *taskState) bool { return t != nil && t.worker != nil && int(t.attempt) == attempt }
	return out(&j.progress[index]) || out(j.twin(index))
}

func (s *Scheduler) append(now proto.Time, j *Job, tasks []job.Task, out *Outbox) {
	first := len(j.tasks)
	if first == 0 {
		j.tasks = tasks
	} else {
		j.tasks = append(j.tasks, tasks...)
	}
	if j.Outline.Add(first, tasks); now != j.arrival {
		j.additions = append(j.additions, addition{first, now})
	}
	j.Counts.Total += len(tasks)
	j.Counts.Pending += len(tasks)

	idle := j.unbound == 0
	s.groupTasks(j, tasks)
	for index := first; index < len(j.progress); index++ {
		if !j.blocked(index) {
			j.groups[j.progress[index].group].put(index, false)
		}
	}
	if j.fresh = j.fresh || j.soft && (idle || j.relaxAt == proto.Never && !j.relaxed); !j.sited && j.mayResite() {
		s.chooseSite(now, j, out)
	}
	if j.stopped != nil {
		s.stop(now, j, j.stopped, false, out)
	}
	j.urgent = j.urgent || s.urgentAt(j) <= now
	s.changed(j)
	s.settle(now, out)
}

// stop ends the waiting tasks as the given result, and the running ones too if asked.
func (s *Scheduler) stop(now proto.Time, j *Job, as *job.Result, running bool, out *Outbox) {
	j.stopped = as
	j.attendToAll()
	j.note(ledger.Entry{Kind: ledger.JobStopped, Number: slices.Index(stopCauses, as)})
	for _, g := range j.groups {
		for index, ok := g.take(); ok; index, ok = g.take() {
			if !g.spare {
				j.finish(now, index, *as, out)
			}
		}
	}
	for index := 0; j.graph != nil && j.Counts.Pending > 0 && index < len(j.progress); index++ {
		if j.blocked(index) {
			j.finish(now, index, *as, out)
		}
	}
	told := map[*workerView]bool{}
	for index := 0; running && j.Counts.Running > 0; index++ {
		t := &j.progress[index]
		v := t.worker
		if v == nil {
			continue
		}
		if !told[v] {
			told[v] = true
			out.Send(v.id, &proto.Stop{Job: j.ID})
		}
		j.awaitStop(index, t)
		j.release(j.keepOnly(index, t, out))
		result := *as
		result.Worker, result.Boot, result.Ran = v.info.Name, uint64(v.id), now-t.granted
		j.finish(now, index, result, out)
	}
	s.changed(j)
}

func (s *Scheduler) retire(j *Job, out *Outbox) {
	switch {
	case j.Counts.Succeeded == j.Counts.Total:
		j.State = job.Succeeded
	case j.stopped == cancelled, j.Counts.Failures() == 0:
		j.State = job.Cancelled
	default:
		j.State = job.Failed
	}
	if j.journal != nil {
		j.note(ledger.Entry{Kind: ledger.JobEnded, Number: int(j.State), Data: []byte{byte(j.Class)}, Outline: new(j.Outline)})
	}
	if j.Counts.Failures() == 0 {
		j.Setbacks = job.Setbacks{}
	}
	s.classifier.remember(j)
	for _, g := range j.groups {
		if s.enqueue(g, nil, nil); g.listing != nil {
			g.listing.backlog.users--
		}
		delete(s.groups, g.id)
	}
	s.timers.Remove(j)
	j.tenant.users--
	j.tenant.jobs--
	delete(s.jobs, j.ID)
	j.tasks, j.progress, j.groups, j.byNeed, j.graph, j.suspects, j.aside, j.Paused = nil, nil, nil, nil, nil, nil, nil, false
	j.speculation, j.breadth, j.fence = nil, nil, nil
	out.Ended = append(out.Ended, j)
}

// jobsInOrder keeps map order out of every decision.
func (s *Scheduler) jobsInOrder() []*Job {
	jobs := make([]*Job, 0, len(s.jobs))
	for _, id := range slices.Sorted(maps.Keys(s.jobs)) {
		jobs = append(jobs, s.jobs[id])
	}
	return jobs
}

// solicitAgain forgets the probes and demands that are out for some groups, since they may be lost.
func (s *Scheduler) solicitAgain(lost func(*group) bool) {
	for _, j := range s.jobsInOrder() {
		for _, g := range j.groups {
			if lost(g) {
				g.covered = 0
			}
		}
		j.attendToAll()
		s.changed(j)
	}
}
