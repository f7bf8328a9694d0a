package task

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/job"
)

// Unfinished is the tasks of a job that has not ended, as a [ledger.SavedJob] has them.
type Unfinished struct {
	Tasks [][]byte
	Ended []byte
	Tries []ledger.Try
	// Remaking is how many that have succeeded are not counted so at present. They are saved as ended.
	Remaking int
}

// Save is the inverse of [Restore].
func Save(t *Table) (into Unfinished) {
	ended := func(index int) bool { return t.attempts[index].state == Ended || t.Remaking(index) }
	into.Remaking = len(t.remakes.waiters)
	tasks := slices.Clone(t.tasks)
	var someFunc string
	if first := slices.IndexFunc(t.attempts, func(a Attempt) bool { return !ended(a.Index()) }); first >= 0 { // an open job may have none
		someFunc = tasks[first].Func
	}
	for index := range tasks {
		switch a := &t.attempts[index]; {
		case ended(index):
			tasks[index] = job.Task{ID: tasks[index].ID, Func: someFunc} // so that it adds no need of its own
		case a.Number() > 0:
			into.Tries = append(into.Tries, tryOf(t, a))
		}
	}
	for parent := 0; t.IsGraph() && parent < len(tasks); parent++ {
		for _, child := range t.cfg.Graph.Children(parent) {
			if ended(int(child)) { // only its id is left
				tasks[child].Order = job.After(append(tasks[child].After(), tasks[parent].ID)...)
			}
		}
	}
	into.Tasks, into.Ended = ledger.EncodeTasks(tasks, ended)
	return into
}
