package store

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"

	"github.com/harrier-sched/harrier/internal/job"
)

// Another process on this machine may write a blob straight into the cache, and map one from there.
//
// Hashing such a blob would take three times as long as writing it, and nobody looks for it by its content. So its name is a
// label, which is labelMark and random bytes, and then the start of a hash of its checksums. A copy is still checked against its name.
const (
	labelMark = "\x00value\x00\x00"
	labelSize = len(labelMark) + 16
)

// labelOf is nil for a name that is a SHA-256.
func labelOf(ref job.Ref) []byte {
	if !bytes.HasPrefix(ref[:], []byte(labelMark)) {
		return nil
	}
	return ref[:labelSize:labelSize]
}

// Reserve begins a blob of so many bytes, which another process is to write at the writer's Path before the Commit.
func (c *Cache) Reserve(size int64) (*Writer, error) {
	if size < 0 {
		return nil, job.Errorf(job.Invalid, "the size %d is negative", size)
	}
	w, err := c.create(size)
	if err != nil {
		return nil, err
	}
	if size > BlockSize { // the process cannot make room on the disk itself
		if free, err := freeSpace(c.store.dir); err == nil && size > free {
			c.Shed(size - free)
		}
	}
	label := append([]byte(labelMark), make([]byte, labelSize-len(labelMark))...)
	_, _ = rand.Read(label[len(labelMark):]) // it never fails
	w.outside, w.written, w.summer.label = true, size, label
	return w, nil
}

// Path is the full path of the blob's file.
func (w *Writer) Path() (string, error) { return filepath.Abs(w.path) }

// sumOutside reads what the other process has written.
func (w *Writer) sumOutside() error {
	file, err := os.Open(w.path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := borrow(w.written)
	defer giveBack(buffer)
	for err == nil {
		var n int
		n, err = file.Read(buffer[:min(len(buffer), 256<<10)]) // which stays in the processor's cache
		w.summer.take(buffer[:n])
	}
	switch {
	case err != io.EOF: //nolint:errorlint // a file returns it as it is
		return err
	case w.summer.size != w.written:
		return job.Errorf(job.Invalid, "its file has %d bytes, where %d were announced", w.summer.size, w.written)
	}
	return nil
}

// Path is the full path of a blob's file, which is pinned until unpin is called. Whoever maps that checks nothing, so it is read
// through first unless this daemon has seen its bytes, and it has not been changed since. Errors are those of Open.
func (c *Cache) Path(blob job.Blob) (path string, unpin func(), err error) {
	e, unpin := c.pin(blob)
	if e == nil {
		return "", nil, c.missing(blob)
	}
	if file, statErr := statFile(e.path); statErr != nil || file.modified != e.sound.Load() || file.size != blob.Size {
		if err = c.readThrough(blob); err == nil {
			e.sound.Store(file.modified)
		}
	}
	if err == nil {
		path, err = filepath.Abs(e.path)
	}
	if err != nil {
		unpin()
		return "", nil, err
	}
	return path, unpin, nil
}

func (c *Cache) readThrough(blob job.Blob) error {
	r, err := c.Open(blob)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = Pump(io.Discard, r, blob.Size)
	return err
}
