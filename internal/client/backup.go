package client

import (
	"slices"
	"sort"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// backup holds the tasks that have no result yet, in case their scheduler dies. They are kept
// encoded, so that the caller may reuse what it submitted.
type backup struct {
	mu       sync.Mutex
	batches  []*batch // by first index
	failures int
	flawed   bool        // some task did not succeed
	attempts map[int]int // by task, the last attempt that sent output
	// cancelled is the tasks that the caller has cancelled, until their results come.
	cancelled map[int]bool

	// unmet is, by the id of a task that did not succeed, what its dependants end as. Only a graph has it.
	unmet map[string]job.Result
	// ranOn is the workers that results came from. Only a job that must keep together has it.
	ranOn map[string]bool
}

func newBackup(spec *job.Spec, tasks []job.Task) *backup {
	b := &backup{}
	if slices.ContainsFunc(tasks, func(t job.Task) bool { return len(t.After()) > 0 }) {
		b.unmet = map[string]job.Result{}
	}
	if spec.Together.Label != "" && !spec.Together.Soft {
		b.ranOn = map[string]bool{}
	}
	b.keep(0, tasks)
	return b
}

type batch struct {
	first int
	data  []byte
	ended []bool
	left  int
}

func (b *backup) keep(first int, tasks []job.Task) {
	if len(tasks) == 0 {
		return
	}
	kept, size := &batch{first: first, ended: make([]bool, len(tasks)), left: len(tasks)}, 0
	for i := range tasks {
		size += tasks[i].Size()
	}
	kept.data = make([]byte, 0, size)
	for i := range tasks {
		kept.data, _ = tasks[i].MarshalMsg(kept.data) // plain fields cannot fail
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batches = append(b.batches, kept)
}

// forget drops the batch that starts at an index, since it was refused.
func (b *backup) forget(first int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batches = slices.DeleteFunc(b.batches, func(kept *batch) bool { return kept.first == first })
}

func (b *backup) noteResult(r *job.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.State != job.Succeeded {
		b.flawed = true
		if r.State != job.Cancelled && r.State != job.Skipped {
			b.failures++
		}
		if b.unmet != nil && r.ID != "" {
			b.unmet[r.ID] = inherited(r)
		}
	}
	if b.ranOn != nil && r.Worker != "" {
		b.ranOn[r.Worker] = true
	}
	delete(b.attempts, r.Index)
	delete(b.cancelled, r.Index)
	if at, held := b.holding(r.Index); held {
		kept := b.batches[at]
		kept.ended[r.Index-kept.first] = true
		if kept.left--; kept.left == 0 {
			b.batches = slices.Delete(b.batches, at, at+1)
		}
	}
}

// holding finds the batch of a task that has no result.
func (b *backup) holding(index int) (at int, held bool) {
	if at = sort.Search(len(b.batches), func(i int) bool { return b.batches[i].first > index }) - 1; at < 0 {
		return 0, false
	}
	kept := b.batches[at]
	return at, index-kept.first < len(kept.ended) && !kept.ended[index-kept.first]
}

// noteCancel keeps a task from moving, and reports whether it was still to have its result.
func (b *backup) noteCancel(index int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, held := b.holding(index)
	if held {
		if b.cancelled == nil {
			b.cancelled = map[int]bool{}
		}
		b.cancelled[index] = true
	}
	return held
}

func (b *backup) isCancelled(index int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cancelled[index]
}

func (b *backup) noteOutput(index, attempt int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.attempts == nil {
		b.attempts = map[int]int{}
	}
	b.attempts[index] = attempt
}

// unfinished is the tasks with no result, and how to read a job of those as the original one.
func (b *backup) unfinished(added int) (tasks []job.Task, r renumbering) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.added = added
	for _, kept := range b.batches {
		data := kept.data
		for i, ended := range kept.ended {
			var task job.Task
			data, _ = task.UnmarshalMsg(data) // keep wrote it
			if index := kept.first + i; !ended {
				tasks, r.moved = append(tasks, task), append(r.moved, movedTask{index, b.attempts[index]})
			}
		}
	}
	return tasks, r
}

// renumbering turns the numbers of a resubmitted job into those that the caller knows.
// The zero value changes nothing.
type renumbering struct {
	moved []movedTask // its first tasks
	added int         // the caller's index for the task after those
}

// movedTask counts its earlier attempts that sent output, so that a reader can tell that apart.
type movedTask struct{ index, attempts int }

func (r renumbering) apply(index, attempt int) (int, int) {
	if index < 0 || index >= len(r.moved) {
		return index - len(r.moved) + r.added, attempt
	}
	return r.moved[index].index, r.moved[index].attempts + attempt
}

// find is the reverse of apply. It reports false for a task that had ended before the move.
func (r renumbering) find(index int) (int, bool) {
	if index < 0 || index >= r.added {
		return index - r.added + len(r.moved), index >= 0 || r.added == 0
	}
	return slices.BinarySearchFunc(r.moved, index, func(m movedTask, index int) int { return m.index - index })
}
