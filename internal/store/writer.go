package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
)

// flushInterval is how long bytes that trickle in may wait for more, before those who follow the blob get them.
const flushInterval = 50 * time.Millisecond

// writebackSize is how much of an arriving blob is handed to the disk at a time.
const writebackSize = 16 << 20

// ErrMismatch is in the error for bytes that are not those of the blob that was expected.
var ErrMismatch = job.Errorf(job.Invalid, "the bytes do not match their hash")

// Writer adds a blob to the cache. One goroutine at a time may use it, and must end it with Commit or Abort.
type Writer struct {
	cache   *Cache
	path    string
	file    *os.File // nil once it has ended
	arrival *arrival // nil unless the blob is known beforehand
	summer  summer
	outside bool // another process writes the file

	buffer  []byte // has yet to be written
	written int64
	taken   int64 // of the budget

	writtenBack int64
	writingBack atomic.Bool
}

// Create begins a blob whose content is not known yet.
func (c *Cache) Create() (*Writer, error) { return c.create(0) }

// Expect begins a blob that is known, which others can follow as it arrives. It takes all its room at once:
// a full store refuses with [job.Overloaded], and one that could never hold it with [job.TooLarge].
func (c *Cache) Expect(blob job.Blob) (*Writer, error) {
	if blob.Size < 0 {
		return nil, job.Errorf(job.Invalid, "the size %d is negative", blob.Size)
	}
	w, err := c.create(blob.Size)
	if err == nil {
		w.arrival, w.summer.label = c.announce(blob, w.path), labelOf(blob.Ref)
	}
	return w, err
}

func (c *Cache) create(size int64) (*Writer, error) {
	s := c.store
	if err := s.beginWrite(); err != nil {
		return nil, err
	}
	defer s.endWrite()
	if err := s.checkFits(size); err != nil {
		return nil, err
	}
	w := &Writer{cache: c, path: c.newPath(), taken: size + fileCost}
	if err := s.take(w.taken); err != nil {
		return nil, s.writeError(err)
	}
	err := s.checkDisk(size)
	if err == nil {
		err = s.withRoom(fileCost, func() (err error) {
			w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
			return err
		})
	}
	if err != nil {
		s.budget.used.Add(-w.taken)
		return nil, s.writeError(err)
	}
	return w, nil
}

// checkFits refuses a blob that even an empty store could not hold.
func (s *Store) checkFits(size int64) error {
	if budget := s.budget.size.Load(); size > budget-3*fileCost {
		return job.Errorf(job.TooLarge, "%s cannot fit in the store of %s, which may hold %s; give it a larger --store-size",
			humanize.IBytes(uint64(size)), s.cfg.Owner, humanize.IBytes(uint64(budget)))
	}
	return nil
}

// checkDisk refuses a large blob that would only fill the disk, and empty the cache, before it failed.
func (s *Store) checkDisk(size int64) error {
	if size <= BlockSize {
		return nil
	}
	if free, err := freeSpace(s.dir); err == nil && size > free+s.cache.Spare() {
		return unix.ENOSPC
	}
	return nil
}

// Offset is how many bytes it has taken.
func (w *Writer) Offset() int64 { return w.written + int64(len(w.buffer)) }

// Write may be repeated, with what it did not take, after it has found the store full.
func (w *Writer) Write(p []byte) (n int, err error) {
	if w.file == nil {
		return 0, fs.ErrClosed
	}
	for n < len(p) && err == nil {
		// The longer a blob is already, the more is likely to come.
		copied := copy(w.room(w.written+int64(len(p))), p[n:])
		n += copied
		w.buffer = w.buffer[:len(w.buffer)+copied]
		if len(w.buffer) == cap(w.buffer) {
			err = w.Flush()
		}
	}
	return n, err
}

// room is the free part of the buffer.
func (w *Writer) room(toCome int64) []byte {
	if w.buffer == nil {
		w.buffer = borrow(toCome)[:0]
	}
	return w.buffer[len(w.buffer):cap(w.buffer)]
}

// Fill reads the rest of an expected blob, and no more. It tells the source's failure from the store's.
// After either it keeps what it has read, and may be called again with a source that goes on from the Offset.
func (w *Writer) Fill(ctx context.Context, from io.Reader) (ofSource, ofStore error) {
	size, flushed := w.arrival.blob.Size, time.Now()
	ofStore = w.Flush()
	for w.Offset() < size && ofSource == nil && ofStore == nil {
		left := size - w.Offset()
		room := w.room(left)
		var n int
		n, ofSource = from.Read(room[:min(left, int64(len(room)))])
		w.buffer = w.buffer[:len(w.buffer)+n]
		if ofSource == nil && w.Offset() < size {
			ofSource = context.Cause(ctx)
		}
		if n == len(room) || ofSource != nil || time.Since(flushed) > flushInterval {
			ofStore, flushed = w.Flush(), time.Now()
		}
	}
	switch {
	case !errors.Is(ofSource, io.EOF):
		return ofSource, ofStore
	case w.Offset() < size:
		return job.Errorf(job.Invalid, "the blob %s ended after %d of its %d bytes", w.arrival.blob.Ref, w.Offset(), size), ofStore
	}
	return nil, ofStore
}

// Flush writes what it has taken, and hands that on to be hashed while more comes. Unlike Commit, it may be repeated if it fails.
func (w *Writer) Flush() error {
	if w.file == nil {
		return fs.ErrClosed
	}
	if len(w.buffer) == 0 {
		return nil
	}
	if err := w.writeOut(); err != nil {
		return err
	}
	w.written += int64(len(w.buffer))
	w.summer.add(w.buffer)
	w.buffer = nil
	if w.arrival != nil {
		w.cache.advance(w.arrival, w.written)
		w.writeBack()
	}
	return nil
}

// writeBack has the disk take a large blob while it arrives, so that a sync of it has little left to wait for.
// A disk that is slower than the network falls behind, and holds nothing up.
func (w *Writer) writeBack() {
	file, from, size := w.file, w.writtenBack, w.written-w.writtenBack
	neverSynced := w.summer.label != nil
	if neverSynced || size < writebackSize || w.writingBack.Swap(true) {
		return
	}
	w.writtenBack = w.written
	go func() {
		defer w.writingBack.Store(false)
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { startWriteback(fd, from, size) }) // it may have been closed
		}
	}()
}

func (w *Writer) writeOut() error {
	s := w.cache.store
	if err := s.beginWrite(); err != nil {
		return err
	}
	defer s.endWrite()
	if more := w.Offset() + fileCost - w.taken; more > 0 {
		if err := s.checkFits(w.Offset()); err != nil {
			return err
		}
		if err := s.take(more); err != nil {
			return s.writeError(err)
		}
		w.taken += more
	}
	return s.writeError(s.withRoom(int64(len(w.buffer)), func() error {
		_, err := w.file.WriteAt(w.buffer, w.written)
		return err
	}))
}

// Commit ends the blob, and pins it. If it fails, it aborts.
func (w *Writer) Commit() (blob job.Blob, unpin func(), err error) {
	defer w.Abort()
	if err := w.Flush(); err != nil {
		return blob, nil, err
	}
	if w.outside {
		if err := w.sumOutside(); err != nil {
			return blob, nil, err
		}
	}
	sums := w.summer.finish()
	blob = sums.info().blob()
	if w.arrival != nil && blob != w.arrival.blob {
		return blob, nil, fmt.Errorf("%w: those of the blob %s came as %s", ErrMismatch, w.arrival.blob.Ref, blob.Ref)
	}
	unpin, err = w.keep(sums)
	return blob, unpin, err
}

// keep may pass the budget by a little, so that what was accepted can always be finished.
func (w *Writer) keep(sums sums) (unpin func(), err error) {
	s := w.cache.store
	if err := s.beginWrite(); err != nil {
		return nil, err
	}
	defer s.endWrite()
	file, err := statFile(w.path)
	if err == nil {
		err = w.file.Close()
	}
	if err == nil {
		err = s.withRoom(fileCost, func() error { return writeFile(w.path+sumSuffix, sums, false) })
	}
	if err != nil {
		_ = os.Remove(w.path + sumSuffix)
		return nil, s.writeError(err)
	}
	s.budget.used.Add(fileCost + int64(len(sums)))
	e := &entry{blob: sums.info().blob(), path: w.path, inode: file.inode}
	e.sound.Store(file.modified)
	unpin = w.cache.admit(e)
	w.end(true)
	s.trim()
	return unpin, nil
}

// Abort removes what was written. After Commit it does nothing.
func (w *Writer) Abort() {
	if w.file == nil {
		return
	}
	file, s := w.file, w.cache.store
	w.end(false)
	_ = file.Close()
	if s.beginWrite() == nil {
		defer s.endWrite()
		_ = os.Remove(w.path)
		s.budget.used.Add(-w.taken)
	}
}

func (w *Writer) end(whole bool) {
	w.summer.wait()
	giveBack(w.buffer)
	w.file, w.buffer = nil, nil
	if w.arrival != nil {
		w.cache.conclude(w.arrival, whole)
	}
}

// Put adds a blob and pins it. It reads no more than the blob's size, and nothing if the cache has it already.
// Wrong bytes are [ErrMismatch].
func (c *Cache) Put(ctx context.Context, blob job.Blob, r io.Reader) (unpin func(), err error) {
	if unpin, ok := c.Pin(blob); ok {
		return unpin, nil
	}
	w, err := c.Expect(blob)
	if err != nil {
		return nil, err
	}
	defer w.Abort()
	if err := cmp.Or(w.Fill(ctx, r)); err != nil {
		return nil, err
	}
	_, unpin, err = w.Commit()
	return unpin, err
}
