package client

import (
	"maps"
	"slices"
	"sort"
	"sync"

	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/internal/job"
)

// backup holds what another scheduler needs to go on with a job: its past, the tasks that have no
// result yet, and for a retry those that failed. Tasks are kept encoded, so that the caller may
// reuse what it submitted.
type backup struct {
	mu      sync.Mutex
	states  []byte   // as in job.Past
	batches []*batch // by first index
	// failedBytes is the size of the batches that have ended. Beyond job.MaxSetbackBytes no more are kept.
	failedBytes int

	// By the index of a task, until its result comes.
	tries     map[int]job.Try
	cancelled map[int]bool

	former []string // the job's ids
	site   *string
	spent  float64
}

// batch is tasks that were added together. Once none is left to end, its data lacks those that succeeded.
type batch struct {
	first, end int
	data       []byte
	left       int
}

func (b *backup) keep(tasks []job.Task) {
	if len(tasks) == 0 {
		return
	}
	kept, size := &batch{left: len(tasks)}, 0
	for i := range tasks {
		size += tasks[i].Size()
	}
	kept.data = make([]byte, 0, size)
	for i := range tasks {
		kept.data, _ = tasks[i].MarshalMsg(kept.data) // plain fields cannot fail
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	kept.first, kept.end = len(b.states), len(b.states)+len(tasks)
	b.batches, b.states = append(b.batches, kept), append(b.states, make([]byte, len(tasks))...)
}

// forget drops the tasks from an index on, since they were refused.
func (b *backup) forget(first int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.states = b.states[:first]
	b.batches = slices.DeleteFunc(b.batches, func(kept *batch) bool { return kept.first >= first })
}

func (b *backup) pending(index int) bool {
	return index >= 0 && index < len(b.states) && job.State(b.states[index]) == job.Pending
}

func (b *backup) noteResult(r *job.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.pending(r.Index) {
		return
	}
	b.states[r.Index] = byte(r.State)
	delete(b.tries, r.Index)
	delete(b.cancelled, r.Index)
	at := sort.Search(len(b.batches), func(i int) bool { return b.batches[i].end > r.Index })
	kept := b.batches[at]
	kept.left--
	if kept.left > 0 {
		return
	}
	kept.data = b.failedOf(kept)
	b.failedBytes += len(kept.data)
	if len(kept.data) == 0 || b.failedBytes > job.MaxSetbackBytes {
		b.batches = slices.Delete(b.batches, at, at+1)
	}
}

// failedOf is the tasks of a whole batch that did not succeed.
func (b *backup) failedOf(kept *batch) (failed []byte) {
	states, data := b.states[kept.first:kept.end], kept.data
	if slices.Max(states) == byte(job.Succeeded) {
		return nil
	}
	for _, state := range states {
		rest, _ := msgp.Skip(data) // keep wrote it
		if job.State(state) != job.Succeeded {
			failed = append(failed, data[:len(data)-len(rest)]...)
		}
		data = rest
	}
	return failed
}

// noteCancel keeps a task from running after a move, and reports whether it was still to have its result.
func (b *backup) noteCancel(index int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.pending(index) {
		return false
	}
	if b.cancelled == nil {
		b.cancelled = map[int]bool{}
	}
	b.cancelled[index] = true
	return true
}

func (b *backup) cancelledTasks() []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.cancelled))
}

// noteAttempt takes the number of an attempt that is known to have begun.
func (b *backup) noteAttempt(index, attempt int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	try := b.tries[index]
	try.Index, try.Attempts = index, max(try.Attempts, attempt)
	b.setTry(try)
}

func (b *backup) setTry(try job.Try) {
	if b.tries == nil {
		b.tries = map[int]job.Try{}
	}
	if b.pending(try.Index) {
		b.tries[try.Index] = try
	}
}

func (b *backup) noteMemo(m *job.Memo) {
	for _, index := range m.CancelledTasks {
		b.noteCancel(index)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, try := range m.Tries {
		b.setTry(try)
	}
	b.spent = max(b.spent, m.Spent)
	if m.Site != nil {
		b.site = m.Site
	}
}

// pack is what the job moves with, away from an id.
func (b *backup) pack(id string) (past *job.Past, tasks []job.Task) {
	cancelled := b.cancelledTasks()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.former = append(slices.Clone(b.former[max(0, len(b.former)-job.MaxFormer+1):]), id)
	past = &job.Past{
		Former: b.former,
		States: slices.Clone(b.states), FailuresDropped: b.failedBytes > job.MaxSetbackBytes,
		Memo: job.Memo{Tries: slices.Collect(maps.Values(b.tries)), CancelledTasks: cancelled, Site: b.site, Spent: b.spent},
	}
	for _, kept := range b.batches {
		for index, data := kept.first, kept.data; index < kept.end; index++ {
			if kept.left == 0 && job.State(b.states[index]) == job.Succeeded {
				continue
			}
			var task job.Task
			data, _ = task.UnmarshalMsg(data) // keep wrote it
			if past.Brings(index) {
				tasks = append(tasks, task)
			}
		}
	}
	return past, tasks
}
