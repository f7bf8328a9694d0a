package bench

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/harrier-sched/harrier/internal/job"
)

// recordWriter streams a run to a file. It has a lock of its own, which no job needs in order to be
// sent or timed, so a slow disk does not change an open loop. A nil one writes nothing.
type recordWriter struct {
	mu      sync.Mutex
	file    *os.File
	created bool
	zipper  *gzip.Writer  // nil for plain text
	buffer  *bufio.Writer // it keeps the first error
}

// createRecords never replaces a file, which may hold a night's run, or be another generator's.
func createRecords(path string) (w *recordWriter, err error) {
	if path == "" {
		return nil, nil
	}
	flags := os.O_WRONLY | os.O_APPEND
	old, err := os.Stat(path)
	if err != nil {
		flags |= os.O_CREATE | os.O_EXCL
	} else if old.Mode().IsRegular() && old.Size() > 0 {
		return nil, job.Errorf(job.Invalid, "record: %s exists; remove it, or name another file", path)
	}
	w = &recordWriter{created: old == nil}
	if w.file, err = os.OpenFile(path, flags, 0o666); err != nil {
		return nil, job.Errorf(job.Invalid, "record: %v", err)
	}
	w.buffer = bufio.NewWriterSize(w.file, 64<<10)
	if strings.HasSuffix(path, ".gz") {
		w.zipper, _ = gzip.NewWriterLevel(w.file, gzip.BestSpeed) // it is a valid level
		w.buffer.Reset(w.zipper)
	}
	return w, nil
}

// write leaves any error for flush.
func (w *recordWriter) write(line recordLine) {
	if w == nil {
		return
	}
	text, _ := json.Marshal(line) // plain fields, and no number is infinite
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.buffer.Write(append(text, '\n'))
}

// flush makes all that was written outlast this process.
func (w *recordWriter) flush() error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.buffer.Flush()
	if err == nil && w.zipper != nil {
		err = w.zipper.Flush()
	}
	return explainWrite(err)
}

// finish ends the file. If the run measured nothing it is removed, so that the command can be typed again.
func (w *recordWriter) finish(r *Report) error {
	if w == nil {
		return nil
	}
	if r != nil {
		w.write(recordLine{Ending: &ending{Stopped: r.Live.Stopped}})
	}
	err := w.buffer.Flush()
	if w.zipper != nil {
		err = cmp.Or(err, w.zipper.Close())
	}
	if err = cmp.Or(err, w.file.Close()); w.created && (r == nil || r.Live.Sent == r.Live.Cancelled) {
		err = cmp.Or(err, os.Remove(w.file.Name()))
	}
	return explainWrite(err)
}

func explainWrite(err error) error {
	if err != nil {
		return fmt.Errorf("record: %w", err)
	}
	return nil
}
