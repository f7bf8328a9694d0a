package core

import (
	"iter"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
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
func (s *Scheduler) Submit(now Time, sub Submission, out *Outbox) (*Job, *job.Error) {
	j := &Job{Spec: sub.Spec, Tag: sub.Tag, arrival: now, streamed: sub.Streamed}
	if err := s.checkNeeds(j, sub.Tasks); err != nil {
		return nil, err
	}
	s.lastJob++
	j.ID, j.sealed, j.estimate = s.lastJob, !sub.Open, s.classifier.guess(&j.Spec, sub.Tasks)
	s.jobs[j.ID] = j
	if s.id.Durable() {
		j.journal = &s.journal
		j.note(Entry{Kind: Begun, Spec: &j.Spec})
		j.noteTasks(sub.Tasks)
		j.note(Entry{Kind: Sealed})
	}
	s.append(now, j, sub.Tasks, out)
	return j, nil
}

// Add appends valid tasks to an open job: all of them, or none.
func (s *Scheduler) Add(now Time, j *Job, tasks []job.Task, out *Outbox) *job.Error {
	if j.sealed {
		return job.Errorf(job.Invalid, "job: it is sealed, and takes no more tasks")
	}
	if err := s.checkNeeds(j, tasks); err != nil {
		return err
	}
	s.append(now, j, tasks, out)
	return nil
}

// Seal lets an open job end once its tasks have.
func (s *Scheduler) Seal(now Time, j *Job, out *Outbox) {
	if !j.sealed {
		j.sealed = true
		s.touch(j)
		s.settle(now, out)
	}
}

// Cancel ends a job's unfinished tasks, and any that are added later.
func (s *Scheduler) Cancel(now Time, j *Job, out *Outbox) {
	if !j.State.Ended() {
		s.stop(now, j, cancelled, true, out)
		s.settle(now, out)
	}
}

// SetPaused stops or resumes a job's grants, for a reader that lags.
func (s *Scheduler) SetPaused(now Time, j *Job, paused bool, out *Outbox) {
	if !j.State.Ended() {
		j.Paused = paused
		s.changed(j)
		s.settle(now, out)
	}
}

// EndsSoon reports whether all of a job's tasks are out, and expected back within a round trip or two.
func (s *Scheduler) EndsSoon(j *Job) bool {
	return j.sealed && j.Counts.Pending == 0 && !slices.ContainsFunc(j.groups, func(g *group) bool { return !s.tiny(g) })
}

// Awaits is the job of an attempt on a worker, or nil if that attempt was written off.
func (s *Scheduler) Awaits(worker NodeID, id AttemptID) *Job {
	if j, v := s.jobs[id.Job], s.fleet.byID[worker]; j.live(v, id) != nil {
		return j
	}
	return nil
}

func needOf(j *Job, t *job.Task) Need { return Need{Func: t.Func, Require: j.Spec.RequireOf(t)} }

// sameNeed spares most tasks the look-up of their pool.
func sameNeed(tasks []job.Task, i int) bool {
	return i > 0 && tasks[i].Func == tasks[i-1].Func && tasks[i].Overrides == nil && tasks[i-1].Overrides == nil
}

func (s *Scheduler) checkNeeds(j *Job, tasks []job.Task) *job.Error {
	if j.Spec.WaitForWorkers {
		return nil
	}
	for i := range tasks {
		if sameNeed(tasks, i) {
			continue
		}
		if need := needOf(j, &tasks[i]); s.fleet.pool(need).slots.Len() == 0 {
			return s.fleet.refusal(len(j.tasks)+i, need)
		}
	}
	return nil
}

func (s *Scheduler) append(now Time, j *Job, tasks []job.Task, out *Outbox) {
	first := len(j.tasks)
	if first == 0 {
		j.tasks = tasks
	} else {
		j.tasks = append(j.tasks, tasks...)
	}
	j.progress = slices.Grow(j.progress, len(tasks))
	j.Counts.Total += len(tasks)
	j.Counts.Pending += len(tasks)

	for i, number := range s.grouped(j, tasks) {
		j.progress = append(j.progress, taskState{added: now, group: int32(number)})
		j.groups[number].unbound.Add(first + i)
	}
	if j.stopped != nil {
		s.stop(now, j, j.stopped, false, out)
	}
	s.changed(j)
	s.settle(now, out)
}

// grouped yields each task's place, and the number of its group in the job.
func (s *Scheduler) grouped(j *Job, tasks []job.Task) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		number := 0
		for i := range tasks {
			if !sameNeed(tasks, i) {
				number = s.groupFor(j, needOf(j, &tasks[i]))
			}
			if !yield(i, number) {
				return
			}
		}
	}
}

func (s *Scheduler) groupFor(j *Job, need Need) int {
	need.Avoid = j.aside.avoid()
	p := s.fleet.pool(need)
	if number := slices.IndexFunc(j.groups, func(g *group) bool { return g.pool == p }); number >= 0 {
		return number
	}
	p.users++
	s.lastGroup++
	g := &group{id: s.lastGroup, job: j, pool: p, nextRound: Never}
	s.groups[g.id] = g
	j.groups = append(j.groups, g)
	return len(j.groups) - 1
}

// stop ends the waiting tasks as the given result, and the running ones too if asked.
func (s *Scheduler) stop(now Time, j *Job, as *job.Result, running bool, out *Outbox) {
	j.stopped = as
	j.note(Entry{Kind: JobStopped, Number: slices.Index(stopCauses, as)})
	for _, g := range j.groups {
		for index, ok := g.unbound.Bind(); ok; index, ok = g.unbound.Bind() {
			j.finish(now, index, *as, out)
		}
		g.unbound = probe.Unbound{}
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
			out.send(v.id, &Stop{Job: j.ID})
		}
		j.release(t)
		result := *as
		result.Worker = v.info.Name
		j.finish(now, index, result, out)
	}
	s.changed(j)
}

func (s *Scheduler) retire(j *Job, out *Outbox) {
	switch {
	case j.Counts.Succeeded == j.Counts.Total:
		j.State = job.Succeeded
	case j.stopped == cancelled:
		j.State = job.Cancelled
	default:
		j.State = job.Failed
	}
	j.note(Entry{Kind: JobEnded, Number: int(j.State)})
	s.classifier.remember(j)
	for _, g := range j.groups {
		g.pool.users--
		delete(s.groups, g.id)
	}
	s.timers.Remove(j)
	delete(s.jobs, j.ID)
	j.tasks, j.progress, j.groups, j.lostOn, j.aside, j.Paused = nil, nil, nil, nil, nil, false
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
		s.changed(j)
	}
}
