package owner

import (
	"slices"
	"sort"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// addition is tasks that were added to an open job, from the index first on.
type addition struct {
	first int
	at    proto.Time
}

// addedAt is when a task became part of the job.
func (j *Job) addedAt(index int) proto.Time {
	if after := sort.Search(len(j.additions), func(i int) bool { return j.additions[i].first > index }); after > 0 {
		return j.additions[after-1].at
	}
	return j.arrival
}

// noteEnded keeps a task that a retry will need, and tells the journal. A cancelled task is never
// retried, and matters only to those that come after it.
func (j *Job) noteEnded(r *job.Result) {
	var kept *job.Task
	if r.State != job.Succeeded && (r.State != job.Cancelled || j.graph != nil) && !j.Setbacks.Overflow {
		kept = new(j.tasks[r.Index])
		j.Setbacks.Add(r.Index, r.State, kept)
	}
	if j.journal != nil {
		j.note(ledger.Entry{Kind: ledger.TaskEnded, Result: new(*r), Task: kept})
	}
}

// Unended gives the indexes, from first and before end, of the tasks that are pending or running, as far as states has those.
func (j *Job) Unended(states []job.State, first, end int) (indexes []int) {
	pending, running := slices.Contains(states, job.Pending), slices.Contains(states, job.Running)
	for index := first; index < min(end, j.Counts.Total) && !j.State.Ended(); index++ {
		if t := &j.progress[index]; !t.ended && (t.worker == nil && pending || t.worker != nil && running) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// Tasks describes the tasks at some indexes. The job does not have its results, so a task
// that has ended is left for job.Log.Complete.
func (j *Job) Tasks(indexes []int) (tasks []job.TaskStatus) {
	for _, index := range indexes {
		status := job.TaskStatus{Result: job.Result{Index: index, State: job.Unknown}}
		if j.State.Ended() || j.progress[index].ended {
			status.What, status.Start = j.Outline.At(index), j.addedAt(index)-j.arrival
		} else {
			t, r := &j.progress[index], &status.Result
			status.What, r.ID, r.State, r.Attempt = j.tasks[index].WhatRuns(), j.tasks[index].ID, job.Pending, int(t.attempt)
			if v := t.worker; v != nil {
				status.Start, r.State, r.Worker, r.Boot = t.granted-j.arrival, job.Running, v.info.Name, uint64(v.id)
			}
		}
		tasks = append(tasks, status)
	}
	return tasks
}
