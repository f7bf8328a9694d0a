package task

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// remakes is the tasks that have their results and run again, since their values were lost, and the tasks that wait for those.
// Nothing of it is stored: after a change of owner, the same loss is found again.
type remakes struct {
	waiters map[int][]int // by the task that runs again
	awaited map[int]int   // by the task that waits: for how many
}

// Remaking reports whether a task has its result, and runs again.
func (t *Table) Remaking(index int) bool {
	_, again := t.remakes.waiters[index]
	return again
}

// Remakes is how many do.
func (t *Table) Remakes() int { return len(t.remakes.waiters) }

// Reopen makes a task that has succeeded unfinished again, and leaves it idle: call Await next. It gets no second result.
func (t *Table) Reopen(index int, task job.Task, group int) *Attempt {
	if t.remakes.waiters == nil {
		t.remakes = remakes{waiters: map[int][]int{}, awaited: map[int]int{}}
	}
	a := &t.attempts[index]
	a.reopen()
	a.Regroup(group)
	t.tasks[index], t.remakes.waiters[index] = task, nil
	t.cfg.Summary.Counts.Succeeded--
	t.cfg.Summary.Counts.Pending++
	return a
}

// TakeBack stops the attempts of a granted task, at no cost in retries, and leaves it idle: call Await next.
func (t *Table) TakeBack(index int, out *proto.Mail) *Attempt {
	a := t.race.keepOnly(&t.attempts[index], out)
	out.Send(a.worker.ID, &proto.Settled{Attempts: []proto.AttemptID{t.ID(a)}})
	t.cfg.Job.WriteOff(a)
	t.recall(a)
	t.noteTry(a)
	return a
}

// Await has an idle task start once some that were reopened have ended.
func (t *Table) Await(a *Attempt, makers []int) {
	for _, maker := range makers {
		t.remakes.waiters[maker] = append(t.remakes.waiters[maker], a.Index())
	}
	if len(makers) == 0 {
		t.release(a)
		return
	}
	t.remakes.awaited[a.Index()] = len(makers)
	a.block()
}

// refinish ends a task for the second time. Those that wait for it go on even if it has failed, and are then told why.
func (t *Table) refinish(a *Attempt, r *job.Result) {
	index := a.Index()
	a.end()
	t.cfg.Job.Remade(index, r)
	t.forget(index)
	t.cfg.Summary.Counts.Pending--
	t.cfg.Summary.Counts.Succeeded++
	waiters := t.remakes.waiters[index]
	delete(t.remakes.waiters, index)
	for _, waiter := range waiters {
		t.remakes.awaited[waiter]--
		if t.remakes.awaited[waiter] > 0 {
			continue
		}
		delete(t.remakes.awaited, waiter)
		if next := &t.attempts[waiter]; next.state == Blocked && t.stopped == nil {
			next.unblock()
			t.release(next)
		}
	}
}
