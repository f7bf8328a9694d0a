package scheduler

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// maxKnownJobs bounds what a tenantStore remembers.
const maxKnownJobs = 256

// tenantStore is a scheduler's store as a tenant's token reaches it: what that tenant's jobs hold, for reading,
// and the blobs that it has sent. It implements [store.Peer] and [store.Blobs].
type tenantStore struct {
	pass   *access.Pass
	client *client.Client // with that token
	kept   store.Peer
	blobs  store.Blobs

	mu    sync.Mutex
	known map[string]bool // jobs that have been found to be the tenant's
}

// checkJob asks the job's owner, which may have to look in an archive. The other holders' names are no jobs' ids.
func (ts *tenantStore) checkJob(ctx context.Context, id string) error {
	ts.mu.Lock()
	known := ts.known[id]
	ts.mu.Unlock()
	if known {
		return nil
	}
	if _, err := ts.client.Status(ctx, id); err != nil {
		return err
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.known == nil || len(ts.known) == maxKnownJobs {
		ts.known = map[string]bool{}
	}
	ts.known[id] = true
	return nil
}

func (ts *tenantStore) Read(ctx context.Context, name store.Name, offset int64, wait time.Duration) ([]byte, store.Info, error) {
	if err := ts.checkJob(ctx, name.Holder); err != nil {
		return nil, store.Info{}, err
	}
	return ts.kept.Read(ctx, name, offset, wait)
}

func (ts *tenantStore) Growing(ctx context.Context, holder string) ([]store.Entry, error) {
	if err := ts.checkJob(ctx, holder); err != nil {
		return nil, err
	}
	return ts.kept.Growing(ctx, holder)
}

func (ts *tenantStore) List(context.Context, string, string) ([]store.Entry, error) {
	return nil, ts.pass.Permit(access.Cluster)
}

func (ts *tenantStore) Holders(context.Context) ([]string, error) {
	return nil, ts.pass.Permit(access.Cluster)
}

func (ts *tenantStore) Append(context.Context, store.Name, int64, []byte) (store.Info, error) {
	return store.Info{}, ts.pass.Permit(access.Cluster)
}

func (ts *tenantStore) Finish(context.Context, store.Name, store.Info) (store.Info, error) {
	return store.Info{}, ts.pass.Permit(access.Cluster)
}

// Lacks and Put take no job, since that is how workers return files.
func (ts *tenantStore) Lacks(ctx context.Context, jobID string, blobs []job.Blob) ([]job.Blob, error) {
	if jobID != "" {
		return nil, ts.pass.Permit(access.Cluster)
	}
	return ts.blobs.Lacks(store.AsTenant(ctx, ts.pass.Tenant), "", blobs)
}

func (ts *tenantStore) Put(ctx context.Context, jobID string, blob job.Blob, r io.Reader) error {
	if jobID != "" {
		return ts.pass.Permit(access.Cluster)
	}
	return ts.blobs.Put(store.AsTenant(ctx, ts.pass.Tenant), "", blob, r)
}

func (ts *tenantStore) Get(ctx context.Context, jobID string, blob job.Blob, offset int64) (io.ReadCloser, error) {
	if jobID != "" {
		if err := ts.checkJob(ctx, jobID); err != nil {
			return nil, err
		}
	}
	return ts.blobs.Get(store.AsTenant(ctx, ts.pass.Tenant), jobID, blob, offset)
}
