package bridge

import (
	"os"
	"slices"
	"testing"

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
