package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/job"
)

// A small file travels inside its manifest, which saves a transfer. Since a manifest is held in memory, and is sent
// again when any of its files changes, only the first few do so. A tiny one costs little more than its hash, and always does.
const (
	smallFile    = 4 << 10
	inlineBudget = 256 << 10
	tinyFile     = 64
)

// stamp changes when a file is written.
type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

func errChanged(name string) error {
	return job.Errorf(job.Invalid, "%s changed while it was being read; try again when nothing writes to it", Show(name))
}

// hashes remembers those of the files that are not small.
type hashes struct {
	known sync.Map // by version, a func() (job.Blob, error) that reads once
}

type version struct {
	path  string
	stamp stamp
}

// fill gives each file of a listing its blob, and the small ones their bytes. It returns the stamp of each entry.
func (h *hashes) fill(ctx context.Context, root string, m Manifest) ([]stamp, error) {
	stamps := make([]stamp, len(m))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	budget := int64(inlineBudget)
	for i := 0; i < len(m) && groupCtx.Err() == nil; i++ {
		e := &m[i]
		if e.Kind != File {
			continue
		}
		if e.Blob.Size <= max(tinyFile, min(smallFile, budget)) {
			e.Inline = true
			budget -= e.Blob.Size
		}
		group.Go(func() (err error) {
			stamps[i], err = h.fillOne(ctx, root, e)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return stamps, context.Cause(ctx)
}

func (h *hashes) fillOne(ctx context.Context, root string, e *Entry) (stamp, error) {
	file, before, err := openFile(root, e.Path)
	if err != nil {
		return stamp{}, err
	}
	defer file.Close()
	if before.size != e.Blob.Size {
		return stamp{}, errChanged(e.Path)
	}
	read := func() (job.Blob, error) { return readFile(ctx, file, before, e) }
	if before.size > smallFile {
		once, _ := h.known.LoadOrStore(version{e.Path, before}, sync.OnceValues(read))
		read = once.(func() (job.Blob, error))
	}
	e.Blob, err = read()
	return before, err
}

func openFile(root, name string) (*os.File, stamp, error) {
	// If a pipe has taken the file's place, opening it must not wait for a writer.
	file, err := os.OpenFile(filepath.Join(root, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, stamp{}, about(name, err)
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, stamp{}, errChanged(name)
	}
	return file, stampOf(info), nil
}

// readFile hashes an entry's file, and keeps its bytes if they are to be inline.
func readFile(ctx context.Context, file *os.File, before stamp, e *Entry) (job.Blob, error) {
	var from io.Reader = file
	var kept bytes.Buffer
	if e.Inline {
		from = io.TeeReader(file, &kept)
	}
	blob, err := copyHashed(ctx, io.Discard, from, before.size)
	if err != nil {
		return blob, about(e.Path, err)
	}
	if info, err := file.Stat(); err != nil || stampOf(info) != before || blob.Size != before.size {
		return blob, errChanged(e.Path)
	}
	e.Data = kept.Bytes()
	return blob, nil
}

// copyHashed is like copyUpTo, and names what it has copied.
func copyHashed(ctx context.Context, to io.Writer, from io.Reader, size int64) (job.Blob, error) {
	hash := sha256.New()
	n, err := copyUpTo(ctx, io.MultiWriter(hash, to), from, size)
	return job.Blob{Ref: job.Ref(hash.Sum(nil)), Size: n}, err
}

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// copyUpTo copies the size that is expected, and one byte more if there is one, until ctx ends.
func copyUpTo(ctx context.Context, to io.Writer, from io.Reader, size int64) (int64, error) {
	buffer := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(stoppable{ctx, to}, io.LimitReader(from, size+1), buffer[:])
}

type stoppable struct {
	ctx context.Context
	to  io.Writer
}

func (s stoppable) Write(p []byte) (int, error) {
	if s.ctx.Err() != nil {
		return 0, context.Cause(s.ctx)
	}
	return s.to.Write(p)
}
