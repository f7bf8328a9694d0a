package bridge

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestBlobGoesWithTheLastOfItsFiles(t *testing.T) {
	s, blob := newSpool(t.TempDir()), job.BlobOf([]byte("same"))
	for number := range uint64(2) {
		if err := os.WriteFile(s.path(number), []byte("same"), 0o600); err != nil {
			t.Fatal(err)
		}
		s.note([]spooled{{number, blob}, {number, blob}})
	}
	for number, want := range [][]job.Blob{nil, {blob}} {
		var gone []job.Blob
		s.drop(uint64(number))
		s.sweep(func(blobs []job.Blob) {
			r, err := s.open(blob) // a job may be moving just then
			if err != nil {
				t.Fatal(err)
			}
			gone, _ = blobs, r.Close()
		})
		if left, _ := os.ReadDir(s.dir); !slices.Equal(gone, want) || len(left) != 1-number {
			t.Errorf("after file %d, %v went and %d files are left", number, gone, len(left))
		}
	}
}

func TestOnlyTheFoldersOfKilledBridgesAreRemoved(t *testing.T) {
	parent := t.TempDir()
	defer newSpool(filepath.Join(parent, "spool.live")).occupy()()
	for _, name := range []string{"spool.live", "spool.killed", "other.killed", "spool.starting"} {
		dir := filepath.Join(parent, name)
		err := os.MkdirAll(dir, 0o700)
		if name != "spool.starting" {
			err = errors.Join(err, os.Chtimes(dir, time.Time{}, time.Unix(1, 0)))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	newSpool(filepath.Join(parent, "spool.next")).occupy()()
	if left, _ := fs.Glob(os.DirFS(parent), "*"); !slices.Equal(left, []string{"other.killed", "spool.live", "spool.starting"}) {
		t.Errorf("%v are left", left)
	}
}
