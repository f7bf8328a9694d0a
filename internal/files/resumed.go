package files

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// Resumed lets an upload for one job be tried again without asking twice about a blob. An owner counts each
// question as a use of the blob, and would never let go of one that it had counted twice.
type Resumed struct {
	Sink
	mu    sync.Mutex
	lacks map[job.Blob]bool // of those that it has asked about
}

// Resume starts with no answers.
func Resume(to Sink) *Resumed { return &Resumed{Sink: to, lacks: map[job.Blob]bool{}} }

// Lacks asks only about blobs that are new.
func (r *Resumed) Lacks(ctx context.Context, jobID string, blobs []job.Blob) ([]job.Blob, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	unasked := slices.DeleteFunc(slices.Clone(blobs), func(blob job.Blob) bool { _, asked := r.lacks[blob]; return asked })
	if len(unasked) > 0 {
		lacking, err := r.Sink.Lacks(ctx, jobID, unasked)
		if err != nil {
			return nil, err
		}
		for _, blob := range unasked {
			r.lacks[blob] = false
		}
		for _, blob := range lacking {
			r.lacks[blob] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(blobs), func(blob job.Blob) bool { return !r.lacks[blob] }), nil
}

// Put notes that the blob has arrived.
func (r *Resumed) Put(ctx context.Context, jobID string, blob job.Blob, from io.Reader) error {
	err := r.Sink.Put(ctx, jobID, blob, from)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lacks[blob] = err != nil
	return err
}
