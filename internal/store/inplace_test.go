package store

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// writtenOutside announces a size, and writes some data as another process would.
func writtenOutside(t *testing.T, s *Store, size int, data []byte) (job.Blob, error) {
	t.Helper()
	w, err := s.Cache().Reserve(int64(size))
	must(t, err)
	path, err := w.Path()
	must(t, err)
	must(t, os.WriteFile(path, data, fileMode))
	blob, unpin, err := w.Commit()
	if err == nil {
		unpin()
	}
	return blob, err
}

func TestCopyOfABlobWrittenOutsideIsChecked(t *testing.T) {
	from, to := newStore(t, Config{Dir: t.TempDir()}), newStore(t, Config{Dir: t.TempDir()})
	for _, size := range []int{1, BlockSize, 2*BlockSize + 7} {
		data := random(size)
		blob, err := writtenOutside(t, from, size, data)
		must(t, err)
		if twin, _ := writtenOutside(t, from, size, data); twin == blob {
			t.Errorf("two blobs of %d bytes have one name", size)
		}
		wrong := bytes.Clone(data)
		wrong[size/2]++
		if err := to.Cache().Blobs().Put(t.Context(), "", blob, bytes.NewReader(wrong)); !errors.Is(err, ErrMismatch) {
			t.Errorf("a wrong copy of %d bytes: %v", size, err)
		}
		must(t, to.Cache().Blobs().Put(t.Context(), "", blob, bytes.NewReader(data)))
		for _, s := range []*Store{from, to} {
			if got, err := readCached(s, blob); err != nil || !bytes.Equal(got, data) {
				t.Errorf("of %d bytes: read %d, %v", size, len(got), err)
			}
			checkCount(t, s)
		}
	}
}

func TestFileOfAnotherSizeThanAnnouncedIsRefused(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir()})
	for _, size := range []int{0, 99, 101} {
		if _, err := writtenOutside(t, s, 100, random(size)); !errors.Is(err, job.Invalid) {
			t.Errorf("%d bytes: %v", size, err)
		}
		checkCount(t, s)
	}
}

func TestPathOfAChangedFileIsRefused(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir()})
	blob := cached(t, s, 1, 1000)
	path, unpin, err := s.Cache().Path(blob)
	must(t, err)
	unpin()
	must(t, os.WriteFile(path, make([]byte, 1000), fileMode))
	must(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0))) // the clock of files is coarse
	if _, _, err := s.Cache().Path(blob); !errors.Is(err, ErrDamaged) || has(s, blob) || s.Cache().Pinned() != 0 {
		t.Errorf("got %v, and %d bytes are pinned", err, s.Cache().Pinned())
	}
}
