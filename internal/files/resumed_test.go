package files

import (
	"context"
	"io"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

// choosySink lacks everything, and has no room for one blob.
type choosySink struct {
	refused job.Blob
	asked   int
}

func (s *choosySink) Lacks(_ context.Context, _ string, blobs []job.Blob) ([]job.Blob, error) {
	s.asked += len(blobs)
	return blobs, nil
}

func (s *choosySink) Put(_ context.Context, _ string, blob job.Blob, _ io.Reader) error {
	if blob == s.refused {
		return job.Errorf(job.Overloaded, "full")
	}
	return nil
}

func TestResumedUploadAsksOnceAndSendsWhatIsLeft(t *testing.T) {
	blobs := []job.Blob{job.BlobOf([]byte("a")), job.BlobOf([]byte("b"))}
	sink := &choosySink{refused: blobs[1]}
	resumed := Resume(sink)
	for _, want := range [][]job.Blob{blobs, blobs[1:]} {
		lacking, err := resumed.Lacks(t.Context(), "job", blobs)
		if err != nil || !slices.Equal(lacking, want) || sink.asked != len(blobs) {
			t.Fatalf("it lacks %v after %d questions: %v", lacking, sink.asked, err)
		}
		for _, blob := range lacking {
			_ = resumed.Put(t.Context(), "job", blob, nil)
		}
	}
}
