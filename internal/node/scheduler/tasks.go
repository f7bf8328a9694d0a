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
	o.node.Go(func() { c.answerLater(replyUnless(o.pageOfTasks(rec, m))) })
	return nil
}

func replyUnless(reply wire.Reply, err *job.Error) wire.Reply {
	if err != nil {
		return failed(err)
	}
	return reply
}

func (o *owner) pageOfTasks(rec *results.Record, m *wire.ListTasks) (_ *wire.TaskList, err *job.Error) {
	limit := max(1, min(m.Limit, maxTaskPage))
	var indexes []int
	if m.TaskID == "" {
		indexes, err = o.findTasks(rec, m.States, m.First, limit+1)
	} else {
		indexes, err = o.findByID(rec, m.TaskID)
		indexes = slices.DeleteFunc(indexes, func(index int) bool { return index < m.First })
	}
	if err != nil {
		return nil, err
	}
	next := 0
	if len(indexes) > limit {
		indexes, next = indexes[:limit], indexes[limit]
	}
	page, err := o.describeTasks(rec, indexes, false)
	page.Next = next
	if len(m.States) > 0 { // some may have moved on since they were found
		page.Tasks = slices.DeleteFunc(page.Tasks, func(t job.TaskStatus) bool { return !slices.Contains(m.States, t.Result.State) })
	}
	return page, err
}

// peek answers with some results, which stay unread.
func (o *owner) peek(c call, status job.Status, history *results.History, after int) wire.Reply {
	o.node.Go(func() {
		encoded, skipped, err := history.Peek(o.node.Life, after)
		c.answerLater(replyUnless(&wire.Glimpse{Status: status, Skipped: skipped, Results: encoded}, err))
	})
	return nil
}

func (o *owner) historyOf(rec *results.Record) (history *results.History) {
	o.node.Read(func() { history = o.store.History(rec) })
	return history
}

func (o *owner) getTask(c call, rec *results.Record, index int) wire.Reply {
	if total := rec.Job().Counts.Total; index < 0 || index >= total {
		return failed(job.NoSuchTask(index, total))
	}
	o.node.Go(func() { c.answerLater(replyUnless(o.describeTasks(rec, []int{index}, true))) })
	return nil
}

// describeTasks searches the results outside the lock, since a job may have millions.
func (o *owner) describeTasks(rec *results.Record, indexes []int, withOutput bool) (*wire.TaskList, *job.Error) {
	page := &wire.TaskList{}
	var history *results.History
	var outline job.Outline
	var origin *job.Origin
	o.node.Step(func(now proto.Time) {
		page.Status, page.Tasks, history = o.store.Status(now, rec), rec.Job().Tasks(indexes), o.store.History(rec)
		outline, origin = rec.Job().Outline, rec.Job().Spec.Origin
	})
	outline.Complete(page.Tasks)
	origin.Trace(page.Tasks)
	return page, history.Complete(o.node.Life, page.Tasks, withOutput)
}

// findByID gives one index or none. It looks among the results last, so that it cannot miss a task that ends meanwhile.
func (o *owner) findByID(rec *results.Record, id string) (_ []int, err *job.Error) {
	index, found := 0, false
	for from, more := 0, true; more && !found; from += tasksAStep {
		more = false
		o.node.Step(func(proto.Time) {
			j := rec.Job()
			index, found = j.UnendedWithID(id, from, from+tasksAStep)
			more = !j.State.Ended() && from+tasksAStep < j.Counts.Total
		})
	}
	if !found {
		index, found, err = o.historyOf(rec).IndexOf(o.node.Life, id)
	}
	if !found {
		return nil, err
	}
	return []int{index}, nil
}

// findTasks gives up to limit indexes, from first on, of the tasks in some states, or with none of all tasks.
func (o *owner) findTasks(rec *results.Record, states []job.State, first, limit int) (indexes []int, _ *job.Error) {
	var total int
	o.node.Step(func(proto.Time) { total = rec.Job().Counts.Total })
	if len(states) == 0 {
		for index := first; index < total && len(indexes) < limit; index++ {
			indexes = append(indexes, index)
		}
		return indexes, nil
	}
	if slices.Contains(states, job.Pending) || slices.Contains(states, job.Running) {
		for from := first; from < total && len(indexes) < limit; from += tasksAStep {
			o.node.Step(func(proto.Time) { indexes = append(indexes, rec.Job().Unended(states, from, from+tasksAStep)...) })
		}
	}
	if slices.ContainsFunc(states, job.State.Ended) {
		ended, err := o.historyOf(rec).Find(o.node.Life, states, first, limit)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, ended...)
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	return indexes[:min(limit, len(indexes))], nil
}
