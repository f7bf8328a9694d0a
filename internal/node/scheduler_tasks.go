package node

import (
	"slices"
	"strconv"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// maxTaskPage keeps a list of tasks with the longest ids within a frame.
	maxTaskPage = 10_000
	// tasksAStep is how many tasks a search looks at before it lets go of the lock.
	tasksAStep = 10_000
)

// retained is the bytes that a job holds once it has ended.
func (r *record) retained() int {
	return r.log.Bytes + r.job.Outline.Bytes + len(r.job.Setbacks.Data) + len(r.job.Spec.Shared)
}

// listTasks searches the results outside the lock, since a job may have millions.
func (s *Scheduler) listTasks(c *session, r *wire.Request, rec *record) *wire.Reply {
	ref, first, states := r.Ref, r.Index, slices.Clone(r.States)
	limit, withOutput := max(1, min(r.Limit, maxTaskPage)), r.Op == wire.Task
	if total := rec.job.Counts.Total; first < 0 || withOutput && first >= total {
		return &wire.Reply{Error: job.NoSuchTask(first, total)}
	}
	s.background.Go(func() {
		answer, indexes := &wire.Reply{Ref: ref}, s.findTasks(rec, states, first, limit+1)
		if len(indexes) > limit {
			indexes, answer.Cursor = indexes[:limit], strconv.Itoa(indexes[limit])
		}
		var log job.Log
		s.step(func(now proto.Time) {
			answer.Jobs, answer.Tasks, log = []job.Status{s.status(now, rec)}, rec.job.Tasks(indexes), rec.log.Clone()
		})
		log.Complete(answer.Tasks, withOutput)
		if len(states) > 0 { // some may have moved on since they were found
			answer.Tasks = slices.DeleteFunc(answer.Tasks, func(t job.TaskStatus) bool { return !slices.Contains(states, t.Result.State) })
		}
		s.step(func(proto.Time) { s.send(c.peer, answer) })
	})
	return nil
}

// findTasks gives up to limit indexes, from first on, of the tasks in some states, or with none of all tasks.
func (s *Scheduler) findTasks(rec *record, states []job.State, first, limit int) (indexes []int) {
	var total int
	s.step(func(proto.Time) { total = rec.job.Counts.Total })
	if len(states) == 0 {
		for index := first; index < total && len(indexes) < limit; index++ {
			indexes = append(indexes, index)
		}
		return indexes
	}
	if slices.Contains(states, job.Pending) || slices.Contains(states, job.Running) {
		for from := first; from < total && len(indexes) < limit; from += tasksAStep {
			s.step(func(proto.Time) { indexes = append(indexes, rec.job.Unended(states, from, from+tasksAStep)...) })
		}
	}
	if slices.ContainsFunc(states, job.State.Ended) {
		var log job.Log
		s.step(func(proto.Time) { log = rec.log.Clone() })
		indexes = append(indexes, log.Find(states, first, limit)...)
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	return indexes[:min(limit, len(indexes))]
}

// peek answers with some results. They do not count as read, so they stay for the job's reader.
func (s *Scheduler) peek(now proto.Time, r *wire.Request, rec *record) *wire.Reply {
	cursor := job.Cursor{Next: max(r.After, rec.log.First())}
	skipped := cursor.Next - r.After // before reading moves the cursor
	return &wire.Reply{Jobs: []job.Status{s.status(now, rec)}, Skipped: skipped, Results: rec.log.Read(&cursor)}
}
