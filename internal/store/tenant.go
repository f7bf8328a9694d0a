package store

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

// The cache has each blob once, whoever has sent it. To a tenant it shows only those whose bytes that tenant has had,
// so knowing a hash gives nothing away. It remembers them in memory, for as long as it has the blob.

type tenantKey struct{}

// AsTenant confines what is done with a context to one tenant's blobs, in this cache and in those of other daemons.
// An empty name lifts that.
func AsTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

// TenantOf is empty unless the context is confined.
func TenantOf(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}

// Grant shows a blob that is pinned to a tenant, unless that is empty.
func (c *Cache) Grant(tenant string, blob job.Blob) {
	if tenant == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[blob]; e != nil && !slices.Contains(e.tenants, tenant) {
		e.tenants = append(e.tenants, tenant)
	}
}

func (c *Cache) hides(tenant string, blob job.Blob) bool {
	if tenant == "" {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[blob]
	return e == nil || !slices.Contains(e.tenants, tenant)
}

// PinFor is Pin, for the blobs that a tenant is shown.
func (c *Cache) PinFor(tenant string, blob job.Blob) (unpin func(), ok bool) {
	if c.hides(tenant, blob) {
		return func() {}, false
	}
	return c.Pin(blob)
}

// putFor reads the bytes even if the cache has them. Nobody can follow them as they arrive, since they may be wrong, or never end.
func (c *Cache) putFor(tenant string, blob job.Blob, r io.Reader) error {
	if blob.Size < 0 {
		return job.Errorf(job.Invalid, "the size %d is negative", blob.Size)
	}
	w, err := c.create(blob.Size)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := io.Copy(w, io.LimitReader(r, blob.Size)); err != nil {
		return err
	}
	came, unpin, err := w.Commit()
	if err != nil {
		return err
	}
	defer unpin()
	if came != blob {
		return fmt.Errorf("%w: those of the blob %s came as %s", ErrMismatch, blob.Ref, came.Ref)
	}
	c.Grant(tenant, blob)
	return nil
}
