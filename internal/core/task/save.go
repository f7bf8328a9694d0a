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
}

// Save is the inverse of [Restore].
func Save(t *Table) (into Unfinished) {
	ended := func(index int) bool { return t.attempts[index].state == Ended }
	tasks := slices.Clone(t.tasks)
	var someFunc string
	if first := slices.IndexFunc(t.attempts, func(a Attempt) bool { return a.state != Ended }); first >= 0 { // an open job may have none
		someFunc = tasks[first].Func
	}
	for index := range tasks {
		switch a := &t.attempts[index]; {
		case ended(index):
			tasks[index].Func = someFunc // so that it adds no need of its own
		case a.Number() > 0:
			into.Tries = append(into.Tries, tryOf(t, a))
		}
	}
	for parent := 0; t.IsGraph() && parent < len(tasks); parent++ {
		for _, child := range t.cfg.Graph.Children[parent] {
			if ended(int(child)) { // only its id is left
				tasks[child].Overrides = &job.Overrides{After: append(tasks[child].After(), tasks[parent].ID)}
			}
		}
	}
	into.Tasks, into.Ended = ledger.EncodeTasks(tasks, ended)
	return into
}
