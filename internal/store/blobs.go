package store

import (
	"context"
	"errors"
	"io"

	"github.com/harrier-sched/harrier/internal/job"
)

// Blobs is a daemon's blobs by their content, in this process or another. With no jobID, they are those of its cache.
type Blobs interface {
	// Lacks is those of some blobs that would have to be put, in their order.
	Lacks(ctx context.Context, jobID string, blobs []job.Blob) ([]job.Blob, error)
	// Put checks the hash. It reads no more than the blob's size, and maybe nothing if the daemon has the blob.
	Put(ctx context.Context, jobID string, blob job.Blob, r io.Reader) error
	// Get reads from an offset for as long as the context lasts, and follows a blob that is arriving.
	Get(ctx context.Context, jobID string, blob job.Blob, offset int64) (io.ReadCloser, error)
}

// Blobs is the cache as [Blobs], whatever the job.
func (c *Cache) Blobs() Blobs { return cacheBlobs{c} }

type cacheBlobs struct{ cache *Cache }

// Lacks counts as a use of the others, so that putting what is lacking does not drop them.
func (b cacheBlobs) Lacks(ctx context.Context, _ string, blobs []job.Blob) (lacking []job.Blob, err error) {
	tenant := TenantOf(ctx)
	for _, blob := range blobs {
		unpin, has := b.cache.PinFor(tenant, blob)
		unpin()
		if !has {
			lacking = append(lacking, blob)
		}
	}
	return lacking, nil
}

func (b cacheBlobs) Put(ctx context.Context, _ string, blob job.Blob, r io.Reader) error {
	if tenant := TenantOf(ctx); tenant != "" {
		return b.cache.putFor(tenant, blob, r)
	}
	unpin, err := b.cache.Put(ctx, blob, r)
	if err == nil {
		unpin()
	}
	return err
}

func (b cacheBlobs) Get(ctx context.Context, _ string, blob job.Blob, offset int64) (io.ReadCloser, error) {
	if offset < 0 || offset > blob.Size {
		return nil, job.Errorf(job.Invalid, "the offset %d is outside a blob of %d bytes", offset, blob.Size)
	}
	if b.cache.hides(TenantOf(ctx), blob) {
		return nil, b.cache.missing(blob)
	}
	if f := b.cache.follow(ctx, blob, offset); f != nil {
		return f, nil
	}
	r, err := b.cache.Open(blob)
	if err != nil {
		return nil, err
	}
	if _, err := r.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}
