package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file is what a shell may ask of a job.

// Runs reports whether an attempt of a task is out on some worker.
func (j *Job) Runs(index, attempt int) bool { return j.has(index) && j.tasks.Runs(index, attempt) }

// HasID reports whether a task that has not ended has an id.
func (j *Job) HasID(index int) bool { return j.has(index) && j.tasks.Task(index).ID != "" }

// HasEnded reports whether a task has its result.
func (j *Job) HasEnded(index int) bool { return j.unfinished(index) == nil }

func (j *Job) has(index int) bool { return index >= 0 && index < len(j.tasks.Attempts()) }

// Streamed reports whether a client takes all of the job's output as it comes.
func (j *Job) Streamed() bool { return j.streamed }

// Site is the value of the label that the job keeps together on, if one was chosen.
func (j *Job) Site() (value string, chosen bool) { return j.affinity.site, j.affinity.sited }

// Spent is what a job with a budget has cost.
func (j *Job) Spent() float64 { return j.held.spent }

// Pauses is how many of its running tasks have a pause.
func (j *Job) Pauses(why job.Pause) int { return j.held.paused[why] }

// unfinished is the attempt of a task that has not ended, or nil.
func (j *Job) unfinished(index int) *task.Attempt {
	if j.State.Ended() || j.tasks.Attempts()[index].State() == task.Ended || j.tasks.Remaking(index) {
		return nil
	}
	return &j.tasks.Attempts()[index]
}

// TryOf is what a task has used up, unless it has ended.
func (j *Job) TryOf(now proto.Time, index int) (_ job.Try, unfinished bool) {
	if j.unfinished(index) == nil {
		return job.Try{}, false
	}
	try := j.tasks.Try(index)
	if ends, paused := j.tasks.PauseEnd(index); paused {
		try.Pause = max(0, ends-now)
	}
	return try, true
}

// Unended gives the indexes, from first and before end, of the tasks that are pending or running, as far as states has those.
func (j *Job) Unended(states []job.State, first, end int) (indexes []int) {
	pending, running := slices.Contains(states, job.Pending), slices.Contains(states, job.Running)
	for index := first; index < min(end, j.Counts.Total) && !j.State.Ended(); index++ {
		if a := j.unfinished(index); a != nil && (a.State() == task.Granted && running || a.State() != task.Granted && pending) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// UnendedWithID looks for a task that has not ended, from first and before end.
func (j *Job) UnendedWithID(id string, first, end int) (index int, found bool) {
	for index = first; index < min(end, j.Counts.Total) && !j.State.Ended(); index++ {
		if j.unfinished(index) != nil && j.tasks.Task(index).ID == id {
			return index, true
		}
	}
	return 0, false
}

// Tasks describes the tasks at some indexes. The job does not have its results, so a task
// that has ended is left for job.Log.Complete. What each runs is left for job.Outline.Complete.
func (j *Job) Tasks(indexes []int) (tasks []job.TaskStatus) {
	for _, index := range indexes {
		status := job.TaskStatus{Result: job.Result{Index: index, State: job.Unknown}}
		if a := j.unfinished(index); a == nil {
			status.Start = j.tasks.AddedAt(index) - j.arrival
		} else {
			r := &status.Result
			r.ID, r.State, r.Attempt = j.tasks.Task(index).ID, job.Pending, a.Number()
			if v := a.Worker(); v != nil {
				status.Start, r.State, r.Worker, r.Boot = a.GrantedAt()-j.arrival, job.Running, v.Info.Name, uint64(v.ID)
				status.Pause = a.Terms().Pause
			}
		}
		tasks = append(tasks, status)
	}
	return tasks
}
