package worker

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// The limits on what one attempt makes, so that its outcome fits in a frame.
const (
	maxValues    = 16384
	maxValueName = 255
	maxAdded     = job.MaxTaskSize // bytes
)

// valueCost is about what a value takes of the store beside its bytes.
const valueCost = 12 << 10

var (
	errNoTask   = job.Errorf(job.Invalid, "the context is not that of a running task")
	errReturned = job.Errorf(job.Invalid, "the task's function has returned")
)

// taskValues is the values that an attempt reads and writes, and the tasks that it adds.
type taskValues struct {
	ctx  *taskContext
	held atomic.Int64 // of the store, by what it has written or has open

	mu         sync.Mutex
	ended      bool
	found      map[job.ValueID]job.Blob
	readers    map[*valueReader]bool
	inPlace    []func() // unpin the blobs whose paths were given out
	writers    []*valueWriter
	names      map[string]bool
	pins       pins
	added      []job.Task
	addedBytes int
}

// noValues is that of every attempt that has ended without any.
var noValues = &taskValues{ended: true}

// values is made when it is first needed.
func (c *taskContext) values() *taskValues {
	if c.used.Load() == nil {
		c.used.CompareAndSwap(nil, &taskValues{
			ctx: c, found: map[job.ValueID]job.Blob{}, readers: map[*valueReader]bool{}, names: map[string]bool{}, pins: pins{},
		})
	}
	return c.used.Load()
}

// endValues refuses any more, and returns nil if there were none.
func (c *taskContext) endValues() *taskValues {
	if c.used.CompareAndSwap(nil, noValues) || c.used.Load() == noValues {
		return nil
	}
	v := c.used.Load()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ended = true
	return v
}

// change runs under the lock, unless the function has returned.
func (t *Task) change(f func(v *taskValues) error) error {
	if t.ctx == nil {
		return errNoTask
	}
	v := t.ctx.values()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ended {
		return errReturned
	}
	return f(v)
}

// CreateValue begins one of the task's named outputs. They count if the function succeeds, which closes any that is open.
// While the worker's store is full, a write waits.
func (t *Task) CreateValue(name string) (io.WriteCloser, error) {
	w, err := t.createValue(name)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (t *Task) createValue(name string) (*valueWriter, error) {
	w := &valueWriter{name: name, begin: (*store.Cache).Create}
	err := t.change(func(v *taskValues) error {
		switch {
		case name == "" || len(name) > maxValueName || !utf8.ValidString(name):
			return job.Errorf(job.Invalid, "%.100q is not a value's name; use from 1 to %d bytes of text", name, maxValueName)
		case v.names[name]:
			return job.Errorf(job.Invalid, "the task has a value named %q already; give each its own name", name)
		case len(v.writers) >= maxValues:
			return job.Errorf(job.TooLarge, "a task may make up to %d values; put several things in one", maxValues)
		}
		w.of, v.names[name], v.writers = v, true, append(v.writers, w)
		return nil
	})
	if err != nil {
		return nil, err
	}
	w.of.held.Add(valueCost)
	return w, nil
}

// OpenValue reads a value that another task of the job has made, once it has all come. The reader is good until the function returns.
// If the value is lost, the attempt is stopped, and runs again after its maker.
func (t *Task) OpenValue(ctx context.Context, id job.ValueID) (io.ReadSeekCloser, error) {
	r := new(valueReader)
	if err := t.change(func(v *taskValues) error { r.of = v; return nil }); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	v, s := r.of, t.ctx.slot.slots.supplies
	err := s.room.awaitToGoOn(t.ctx, v.held.Load(), func() (err error) {
		r.ReadSeekCloser, err = s.courier.openPinned(func() (job.Blob, func(), error) {
			blob, unpin, err := v.pin(ctx, id)
			r.size = blob.Size
			return blob, unpin, err
		})
		return err
	})
	if err != nil {
		return nil, v.explain(err)
	}
	v.held.Add(r.size)
	if err := t.change(func(v *taskValues) error { v.readers[r] = true; return nil }); err != nil {
		_ = r.ReadSeekCloser.Close()
		return nil, err
	}
	return r, nil
}

// explain marks an error as the worker's.
func (v *taskValues) explain(err error) error {
	return filesError{v.ctx.slot.slots.supplies.unlessStopping(v.ctx, err)}
}

// pin asks the owner only for a value that the attempt has not had yet, or that has left the cache since.
func (v *taskValues) pin(ctx context.Context, id job.ValueID) (_ job.Blob, unpin func(), _ error) {
	c, s := v.ctx, v.ctx.slot.slots.supplies
	v.mu.Lock()
	blob, known := v.found[id]
	v.mu.Unlock()
	if known {
		if unpin, cached := s.member.Cache.Pin(blob); cached {
			return blob, unpin, nil
		}
	}
	defer c.stall()()
	found, unpin, err := s.courier.value(ctx, c, id)
	if err != nil {
		return blob, nil, err
	}
	c.inSlot(func(_ proto.Time, in *slot) {
		if in.attempt.OutcomeDue() { // or else its job may have been freed already
			s.values.noteCopy(c, found)
		}
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	v.found[id] = found.Source.Blob
	return found.Source.Blob, unpin, nil
}

func (v *taskValues) fetchAhead(ctx context.Context, id job.ValueID) (bytes int64, _ error) {
	blob, unpin, err := v.pin(ctx, id)
	if err != nil {
		return 0, err
	}
	unpin()
	return blob.Size, nil
}

// AddTasks has tasks added to the task's open job, if the function succeeds. It does not copy them.
func (t *Task) AddTasks(tasks []job.Task) error {
	return t.change(func(v *taskValues) error {
		if !v.ctx.open {
			return job.Errorf(job.Invalid, "the task's job takes no more tasks; only a task of an open job can add some")
		}
		if err := job.ValidateTasks(0, tasks); err != nil {
			return err
		}
		bytes := v.addedBytes
		for i := range tasks {
			bytes += tasks[i].Size()
		}
		if bytes > maxAdded {
			return job.Errorf(job.TooLarge, "the tasks that one task adds may take %d MiB in all; pass large inputs as values, or add tasks that add more", maxAdded>>20)
		}
		v.added, v.addedBytes = append(v.added, tasks...), bytes
		return nil
	})
}

// closeAll follows endValues, for a function that has succeeded. It fails if a value is incomplete, even if the function has ignored that.
func (v *taskValues) closeAll() (values []job.Value, added []job.Task, err error) {
	for _, w := range v.writers {
		if err := w.Close(); err != nil {
			return nil, nil, err
		}
		values = append(values, job.Value{Name: w.name, Blob: w.blob})
	}
	return values, v.added, nil
}

// abortOpen follows endValues, and ends what the function has left open.
func (v *taskValues) abortOpen() {
	if v == nil {
		return
	}
	v.ctx.end() // a write on another goroutine may be waiting for room
	for _, w := range v.writers {
		w.abort()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for r := range v.readers {
		_ = r.ReadSeekCloser.Close()
	}
	for _, unpin := range v.inPlace {
		unpin()
	}
	v.readers, v.inPlace, v.found, v.names, v.writers, v.added = nil, nil, map[job.ValueID]job.Blob{}, nil, nil, nil
}

type valueReader struct {
	io.ReadSeekCloser
	of   *taskValues
	size int64
}

func (r *valueReader) Read(p []byte) (int, error) {
	n, err := r.ReadSeekCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // readers return it as it is
		err = r.of.explain(err)
	}
	return n, err
}

func (r *valueReader) Close() error {
	v := r.of
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.readers[r] {
		return nil
	}
	delete(v.readers, r)
	v.held.Add(-r.size)
	return r.ReadSeekCloser.Close()
}

// valueWriter writes a value into the cache.
type valueWriter struct {
	of    *taskValues
	name  string
	begin func(*store.Cache) (*store.Writer, error)

	mu     sync.Mutex
	to     *store.Writer // nil until it is first needed, and once it has ended
	closed bool
	err    error // why it is incomplete
	blob   job.Blob
}

func (w *valueWriter) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed && w.err == nil {
		return 0, job.Errorf(job.Invalid, "the value %q is closed", w.name)
	}
	w.of.held.Add(int64(len(p)))
	err = w.do(func() error {
		if err := w.of.ctx.slot.slots.supplies.room.checkForValues(); err != nil {
			return err
		}
		written, err := w.to.Write(p[n:])
		n += written
		return err
	})
	return n, err
}

// do carries out a step once the store has room for it. After an error the value is incomplete for good.
func (w *valueWriter) do(step func() error) error {
	if w.err != nil {
		return w.err
	}
	c, s := w.of.ctx, w.of.ctx.slot.slots.supplies
	err := s.room.awaitToGoOn(c, w.of.held.Load(), func() (err error) {
		if w.to == nil {
			if w.to, err = w.begin(s.member.Cache); err != nil {
				return err
			}
		}
		return step()
	})
	if err != nil {
		w.fail(err)
	}
	return w.err
}

func (w *valueWriter) fail(err error) {
	if w.to != nil {
		w.to.Abort()
	}
	w.to, w.err = nil, w.of.explain(fmt.Errorf("the value %q: %w", w.name, err))
}

func (w *valueWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return w.err
	}
	w.closed = true
	if err := w.do(func() error { return w.to.Flush() }); err != nil {
		return err
	}
	blob, unpin, err := w.to.Commit()
	if err != nil {
		w.fail(err)
		return w.err
	}
	w.to, w.blob = nil, blob
	v := w.of
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.pins[blob] != nil { // another of its values has the same bytes
		unpin()
	} else {
		v.pins[blob] = unpin
	}
	return nil
}

func (w *valueWriter) abort() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed && w.err == nil {
		w.closed = true
		w.fail(errReturned)
	}
}
