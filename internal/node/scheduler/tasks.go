package scheduler

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// maxTaskPage keeps a list of tasks with the longest ids and commands within a frame.
	maxTaskPage = 10_000
	// tasksAStep is how many tasks a search looks at before it lets go of the lock.
	tasksAStep = 10_000
)

// listTasks answers with a page of tasks, without their output.
func (o *owner) listTasks(c call, rec *results.Record, m *wire.ListTasks) wire.Reply {
	if m.First < 0 {
		return failed(job.NoSuchTask(m.First, rec.Job().Counts.Total))
	}
	o.node.Go(func() {
		limit := max(1, min(m.Limit, maxTaskPage))
		var indexes []int
		if m.TaskID == "" {
			indexes = o.findTasks(rec, m.States, m.First, limit+1)
		} else if index, found := o.findByID(rec, m.TaskID); found && index >= m.First {
			indexes = []int{index}
		}
		next := 0
		if len(indexes) > limit {
			indexes, next = indexes[:limit], indexes[limit]
		}
		page := o.describeTasks(rec, indexes, false)
		page.Next = next
		if len(m.States) > 0 { // some may have moved on since they were found
			page.Tasks = slices.DeleteFunc(page.Tasks, func(t job.TaskStatus) bool { return !slices.Contains(m.States, t.Result.State) })
		}
		c.answerLater(page)
	})
	return nil
}

func (o *owner) getTask(c call, rec *results.Record, index int) wire.Reply {
	if total := rec.Job().Counts.Total; index < 0 || index >= total {
		return failed(job.NoSuchTask(index, total))
	}
	o.node.Go(func() { c.answerLater(o.describeTasks(rec, []int{index}, true)) })
	return nil
}

// describeTasks searches the results outside the lock, since a job may have millions.
func (o *owner) describeTasks(rec *results.Record, indexes []int, withOutput bool) *wire.TaskList {
	page := &wire.TaskList{}
	var log job.Log
	var outline job.Outline
	var origin *job.Origin
	o.node.Step(func(now proto.Time) {
		page.Status, page.Tasks, log = o.store.Status(now, rec), rec.Job().Tasks(indexes), rec.Log()
		outline, origin = rec.Job().Outline, rec.Job().Spec.Origin
	})
	outline.Complete(page.Tasks)
	origin.Trace(page.Tasks)
	log.Complete(page.Tasks, withOutput)
	return page
}

// findByID looks among the results last, so that it cannot miss a task that ends meanwhile.
func (o *owner) findByID(rec *results.Record, id string) (index int, found bool) {
	for from, more := 0, true; more && !found; from += tasksAStep {
		more = false
		o.node.Step(func(proto.Time) {
			j := rec.Job()
			index, found = j.UnendedWithID(id, from, from+tasksAStep)
			more = !j.State.Ended() && from+tasksAStep < j.Counts.Total
		})
	}
	if found {
		return index, true
	}
	var log job.Log
	o.node.Step(func(proto.Time) { log = rec.Log() })
	return log.IndexOf(id)
}

// findTasks gives up to limit indexes, from first on, of the tasks in some states, or with none of all tasks.
func (o *owner) findTasks(rec *results.Record, states []job.State, first, limit int) (indexes []int) {
	var total int
	o.node.Step(func(proto.Time) { total = rec.Job().Counts.Total })
	if len(states) == 0 {
		for index := first; index < total && len(indexes) < limit; index++ {
			indexes = append(indexes, index)
		}
		return indexes
	}
	if slices.Contains(states, job.Pending) || slices.Contains(states, job.Running) {
		for from := first; from < total && len(indexes) < limit; from += tasksAStep {
			o.node.Step(func(proto.Time) { indexes = append(indexes, rec.Job().Unended(states, from, from+tasksAStep)...) })
		}
	}
	if slices.ContainsFunc(states, job.State.Ended) {
		var log job.Log
		o.node.Step(func(proto.Time) { log = rec.Log() })
		indexes = append(indexes, log.Find(states, first, limit)...)
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	return indexes[:min(limit, len(indexes))]
}
