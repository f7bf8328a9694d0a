package bridge

import (
	"cmp"
	"slices"
	"sync"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
)

// More calls than these wait here, where they cost least and are cancelled at once.
const (
	maxSentCalls  = 1 << 16
	maxSentBytes  = 256 << 20
	maxBatchCalls = 4096
	maxBatchBytes = 8 << 20
)

// crowd is how many unanswered calls make their rate matter more than the time of each.
const crowd = 256

type stage uint8

const (
	queued stage = iota
	taken        // by the sender
	added        // to its job
	ended
)

// call is one that has yet to be answered.
type call struct {
	id       uint64
	task     job.Task
	blobs    []spooled
	valuesOf uint32 // the oldest job whose values it needs, or zero

	stage     stage
	size      int // counted as sent
	cancelled bool
	run       *run
	index     int
}

// run is one job.
type run struct {
	serial uint32
	open   *client.OpenJob

	// These need the book's lock.
	calls   map[int]*call
	results int
	holders int   // tasks whose values have not been released
	closed  bool  // it takes no more tasks
	ended   error // why, once it has no more results either

	// These are the sender's.
	tasks     int
	weight    int64
	kept      map[job.Blob]bool
	keptBytes int64
	used      bool // since the last look for idle jobs
}

// book knows where each call stands, and answers each once.
type book struct {
	out            *outbox
	maxCalls       int
	parent         nest.Parent // nil unless a task has started the Python process
	toSend, toTidy signal

	mu              sync.Mutex
	byID            map[uint64]*call
	queue           []*call
	sent, sentBytes int
	runs            map[uint32]*run
	cancelled       []*call
	released        map[*run][]int
	endLending      func()
}

func newBook(out *outbox, maxCalls int, parent nest.Parent) *book {
	return &book{
		out: out, maxCalls: cmp.Or(maxCalls, maxSentCalls), parent: parent, toSend: newSignal(), toTidy: newSignal(),
		byID: map[uint64]*call{}, runs: map[uint32]*run{}, released: map[*run][]int{},
	}
}

func (b *book) add(c *call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byID[c.id], b.queue = c, append(b.queue, c)
	b.toSend.raise()
}

// lend has the parent count as waiting until no call is unanswered. It begins anew for each batch,
// since the process may be serving another task than it was at the last.
func (b *book) lend() {
	if b.parent == nil {
		return
	}
	last := b.endLending
	b.endLending = b.parent.Wait()
	if last != nil {
		last()
	}
}

// take gives the next calls, as far as there is room for them.
func (b *book) take() (batch []*call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for bytes := 0; len(b.queue) > 0 && b.sent < b.maxCalls && b.sentBytes < maxSentBytes && len(batch) < maxBatchCalls && bytes < maxBatchBytes; {
		c := b.queue[0]
		b.queue[0], b.queue = nil, b.queue[1:]
		if c.stage == queued {
			c.stage, c.size = taken, len(c.task.Input)
			b.sent, b.sentBytes, bytes, batch = b.sent+1, b.sentBytes+c.size, bytes+c.size, append(batch, c)
		}
	}
	if len(batch) > 0 {
		b.lend()
	}
	return batch
}

// putBack undoes take, and enter.
func (b *book) putBack(batch []*call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range batch {
		switch {
		case c.stage == ended:
		case c.cancelled:
			b.end(c, cancelledFrame(c))
		default:
			b.uncount(c)
			c.stage, c.run = queued, nil
		}
	}
	b.queue = slices.Concat(batch, b.queue)
}

func (b *book) uncount(c *call) {
	if c.stage != queued {
		b.sent, b.sentBytes = b.sent-1, b.sentBytes-c.size
	}
	if c.run != nil {
		delete(c.run.calls, c.index)
	}
}

// enter gives calls their indexes before they are added, since their results may beat the answer. It fails if the job has closed.
func (b *book) enter(r *run, batch []*call) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := 0; !r.closed && i < len(batch); i++ {
		c := batch[i]
		c.run, c.index, r.calls[r.tasks+i] = r, r.tasks+i, c
	}
	return !r.closed
}

// noteAdded follows enter.
func (b *book) noteAdded(batch []*call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range slices.Backward(batch) { // or each would start in the slot that the one before it gave up
		if c.task = (job.Task{}); c.stage == taken {
			c.stage = added
			b.cancelIfAsked(c)
		}
	}
}

func (b *book) cancel(id uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.byID[id]; c != nil {
		c.cancelled = true
		b.cancelIfAsked(c)
	}
}

func (b *book) cancelIfAsked(c *call) {
	switch {
	case !c.cancelled:
	case c.stage == queued:
		c.task = job.Task{}
		b.end(c, cancelledFrame(c))
	case c.stage == added:
		b.cancelled = append(b.cancelled, c)
		b.toTidy.raise()
	}
}

func cancelledFrame(c *call) func([]byte) []byte {
	return func(to []byte) []byte { return appendFailure(to, c.id, job.FaultCancelled, "the call was cancelled") }
}

func (b *book) release(key taskKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r := b.runs[key.serial()]; r != nil {
		r.holders--
		b.released[r] = append(b.released[r], key.index())
		b.toTidy.raise()
	}
}

func (b *book) takeChores() (cancelled []*call, released map[*run][]int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	cancelled, released, b.cancelled, b.released = b.cancelled, b.released, nil, map[*run][]int{}
	return cancelled, released
}

// end answers a call, unless that has been done.
func (b *book) end(c *call, answer func([]byte) []byte) {
	if c.stage == ended {
		return
	}
	b.uncount(c)
	c.stage = ended
	delete(b.byID, c.id)
	if len(b.byID) == 0 && b.endLending != nil {
		b.endLending()
		b.endLending = nil
	}
	b.out.crowded.Store(len(b.byID) >= crowd)
	b.out.put(answer)
	if len(b.queue) > 0 {
		b.toSend.raise()
	}
}

func (b *book) fail(err error, batch ...*call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range batch {
		b.end(c, func(to []byte) []byte { return appendError(to, c.id, err) })
	}
}

func (b *book) refuseStale(c *call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.end(c, func(to []byte) []byte { return appendHeader(to, kindStale, c.id, 0) })
}

func (b *book) onResult(r *run, result *job.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.closed = r.closed || result.Fault != nil && result.Fault.Code == job.FaultCancelled // by somebody else
	r.results++
	c := r.calls[result.Index]
	if c == nil {
		return
	}
	var key taskKey
	if result.State == job.Succeeded && result.Made != nil {
		key = keyOf(r.serial, result.Index)
		r.holders++
	}
	b.end(c, func(to []byte) []byte { return appendResult(to, c.id, key, result) })
}

func (b *book) onOutput(r *run, index int, which job.Stream, data []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := r.calls[index]; c != nil {
		b.out.put(func(to []byte) []byte {
			return append(append(appendHeader(to, kindPrinted, c.id, 1+len(data)), byte(which)), data...)
		})
	}
}

// progress counts a job's results, and says whether it has unanswered calls.
func (b *book) progress(r *run) (results int, busy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return r.results, len(r.calls) > 0
}

// onWaiting tells one of a job's calls why none starts.
func (b *book) onWaiting(r *run, why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range r.calls {
		b.out.put(func(to []byte) []byte { return append(appendHeader(to, kindWaiting, c.id, len(why)), why...) })
		return
	}
}

func (b *book) begin(r *run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.runs[r.serial] = r
}

// find is nil for a job that has ended.
func (b *book) find(serial uint32) *run {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.runs[serial]
}

// state says whether a job has unanswered calls, has values that are in use, and takes more tasks.
func (b *book) state(r *run) (busy, holds, open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(r.calls) > 0, r.holders > 0, !r.closed
}

// whyClosed is nil while a job takes more tasks.
func (b *book) whyClosed(r *run) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !r.closed {
		return nil
	}
	return cmp.Or[error](r.ended, job.Errorf(job.JobLost, "its job was cancelled"))
}

// finish fails the calls that a job leaves unanswered at its end.
func (b *book) finish(r *run, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.closed, r.ended = true, cause
	delete(b.runs, r.serial)
	for _, c := range r.calls {
		b.end(c, func(to []byte) []byte { return appendError(to, c.id, cause) })
	}
}
