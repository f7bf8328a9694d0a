package files

import (
	"context"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// Supplier keeps the bundles of a job, for whichever scheduler turns out to need them. Its zero value is ready, and it may
// be used by several goroutines.
type Supplier struct {
	mu      sync.Mutex
	bundles map[job.Blob]supplied // by manifest
}

type supplied struct {
	bundle *Bundle
	uses   int
}

// Add keeps a bundle until it has been removed as often as it was added.
func (s *Supplier) Add(b *Bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bundles == nil {
		s.bundles = map[job.Blob]supplied{}
	}
	s.bundles[b.manifest] = supplied{b, s.bundles[b.manifest].uses + 1}
}

// Remove undoes an Add for each of the manifests, once their task has ended.
func (s *Supplier) Remove(manifests []job.Blob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, manifest := range manifests {
		if kept := s.bundles[manifest]; kept.uses > 1 {
			s.bundles[manifest] = supplied{kept.bundle, kept.uses - 1}
		} else {
			delete(s.bundles, manifest)
		}
	}
}

// Supply puts what a store's cache lacks of some manifests into it. It passes over those that it has no bundle for,
// as does a nil Supplier. An error that is job.Invalid means that a file has changed or gone.
func (s *Supplier) Supply(ctx context.Context, to Sink, manifests []job.Blob) error {
	if s == nil {
		return nil
	}
	var bundles []*Bundle
	seen := map[job.Blob]bool{}
	s.mu.Lock()
	for _, manifest := range manifests {
		if kept, ok := s.bundles[manifest]; ok && !seen[manifest] {
			seen[manifest] = true
			bundles = append(bundles, kept.bundle)
		}
	}
	s.mu.Unlock()
	return upload(ctx, to, "", bundles)
}
