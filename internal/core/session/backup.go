package session

import (
	"maps"
	"slices"
	"sort"

	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Backup is what a client keeps so that another scheduler can go on with a job: its past, the tasks
// that have no result yet, and for a retry those that failed. The zero value has no tasks.
type Backup struct {
	states  []byte   // as in job.Past
	batches []*Batch // by first index
	// failedBytes is the size of the batches that have ended. Beyond job.MaxSetbackBytes no more are kept.
	failedBytes int

	// By the index of a task, until its result comes.
	tries     map[int]job.Try
	pauseEnds map[int]proto.Time // of those tries that have a pause
	cancelled map[int]bool

	products  []job.Product // without their tasks, which stay in the batches
	former    []string      // the job's ids
	firstID   string
	site      *string
	spent     float64
	met       []int
	accepted  proto.Time
	anyResult bool
	abandoned bool // cancelled or released, so not worth moving
}

// Batch is tasks that were added together. They are encoded, so that the caller may reuse what it
// submitted. Once all have ended, only those that did not succeed are kept.
type Batch struct {
	first, end int
	data       []byte
	pending    int
	whole      bool // some may have to run again, so all are kept
}

// NewBatch copies at least one task.
func NewBatch(tasks []job.Task) *Batch {
	size := 0
	for i := range tasks {
		size += tasks[i].Size()
	}
	data := make([]byte, 0, size)
	for i := range tasks {
		data, _ = tasks[i].MarshalMsg(data) // plain fields cannot fail
	}
	return &Batch{data: data, pending: len(tasks)}
}

// Keep adds tasks. That comes before they are sent, since their results may beat the answer.
func (b *Backup) Keep(batch *Batch) {
	batch.first, batch.end = len(b.states), len(b.states)+batch.pending
	b.batches, b.states = append(b.batches, batch), append(b.states, make([]byte, batch.pending)...)
}

// Forget drops the tasks from an index on, since they were refused.
func (b *Backup) Forget(first int) {
	b.states = b.states[:first]
	b.batches = slices.DeleteFunc(b.batches, func(batch *Batch) bool { return batch.first >= first })
}

// DropFailures lets go of the tasks that have failed, if there are any, so that the job moves without them.
func (b *Backup) DropFailures() {
	if slices.ContainsFunc(b.states, func(state byte) bool { return job.State(state) != job.Pending && job.State(state) != job.Succeeded }) {
		b.failedBytes = job.MaxSetbackBytes + 1
	}
}

// Accepted notes when the job's deadline and its delay began to run. A job with neither need not call it.
func (b *Backup) Accepted(now proto.Time) { b.accepted = now }

// Abandon notes that the job was cancelled or released.
func (b *Backup) Abandon() { b.abandoned = true }

func (b *Backup) pending(index int) bool {
	return index >= 0 && index < len(b.states) && job.State(b.states[index]) == job.Pending
}

// NoteResult takes a result that the caller is given. Only a task's first counts.
func (b *Backup) NoteResult(r *job.Result) {
	b.anyResult = true
	if r.Fault != nil && r.Fault.Code == job.FaultCancelled { // perhaps by someone else
		b.Abandon()
	}
	if !b.pending(r.Index) {
		return
	}
	b.states[r.Index] = byte(r.State)
	if len(b.tries)+len(b.cancelled) > 0 {
		delete(b.tries, r.Index)
		delete(b.pauseEnds, r.Index)
		delete(b.cancelled, r.Index)
	}
	at := sort.Search(len(b.batches)-1, func(i int) bool { return b.batches[i].end > r.Index })
	batch := b.batches[at]
	batch.pending--
	if r.Made != nil {
		if p := job.ProductOf(r, &job.Task{ID: r.ID}); p != nil {
			b.products, batch.whole = append(b.products, *p), batch.whole || len(p.Made.Values) > 0
		}
	}
	if batch.pending > 0 || batch.whole {
		return
	}
	batch.data = b.failedOf(batch)
	b.failedBytes += len(batch.data)
	if len(batch.data) == 0 || b.failedBytes > job.MaxSetbackBytes {
		b.batches = slices.Delete(b.batches, at, at+1)
	}
}

// failedOf is the tasks of a whole batch that did not succeed.
func (b *Backup) failedOf(batch *Batch) (failed []byte) {
	states, data := b.states[batch.first:batch.end], batch.data
	if slices.Max(states) == byte(job.Succeeded) {
		return nil
	}
	for _, state := range states {
		rest, _ := msgp.Skip(data) // NewBatch wrote it
		if job.State(state) != job.Succeeded {
			failed = append(failed, data[:len(data)-len(rest)]...)
		}
		data = rest
	}
	return failed
}

// NoteCancel keeps a task from running after a move, and reports whether it was still to have its result.
func (b *Backup) NoteCancel(index int) bool {
	if !b.pending(index) {
		return false
	}
	if b.cancelled == nil {
		b.cancelled = map[int]bool{}
	}
	b.cancelled[index] = true
	return true
}

// Cancels is what has been cancelled. It is repeated after a move, since whatever was cancelled
// during the move was cancelled at the old scheduler.
func (b *Backup) Cancels() (wholeJob bool, tasks []int) {
	return b.abandoned, slices.Sorted(maps.Keys(b.cancelled))
}

// NoteAttempt takes the number of an attempt whose output has come. One after a move then gets a
// higher number, so that a reader can tell their outputs apart.
func (b *Backup) NoteAttempt(index, attempt int) {
	try := b.tries[index]
	try.Index, try.Attempts = index, max(try.Attempts, attempt)
	b.setTry(try)
}

func (b *Backup) setTry(try job.Try) {
	if b.tries == nil {
		b.tries, b.pauseEnds = map[int]job.Try{}, map[int]proto.Time{}
	}
	if b.pending(try.Index) {
		b.tries[try.Index] = try
	}
}

// NoteMemo takes what the scheduler tells of the job besides its results.
func (b *Backup) NoteMemo(now proto.Time, m *job.Memo) {
	if m.Cancelled {
		b.Abandon()
	}
	for _, index := range m.CancelledTasks {
		b.NoteCancel(index)
	}
	for _, try := range m.Tries {
		b.setTry(try)
		if try.Pause > 0 && b.pending(try.Index) {
			b.pauseEnds[try.Index] = now + try.Pause
		}
	}
	b.met = append(b.met, m.Met...)
	b.spent = max(b.spent, m.Spent)
	if m.Site != nil {
		b.site = m.Site
	}
}
