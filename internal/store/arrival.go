package store

import (
	"context"
	"io"
	"os"

	"github.com/harrier-sched/harrier/internal/job"
)

// arrival is a blob that is being written, as its followers see it. What changes needs the cache's lock.
type arrival struct {
	blob job.Blob
	path string

	ready   int64 // never all of it before its hash was checked, so that no follower gets wrong bytes to their end
	failed  bool
	changed chan struct{} // nil while nobody waits
}

// announce lets others follow a blob. If it arrives twice at once, they follow the first.
func (c *Cache) announce(blob job.Blob, path string) *arrival {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := &arrival{blob: blob, path: path}
	c.pinned.Add(blob.Size)
	if c.arriving[blob] == nil {
		c.arriving[blob] = a
	}
	return a
}

func (c *Cache) advance(a *arrival, written int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a.ready = min(written, a.blob.Size-1)
	a.wake()
}

func (c *Cache) conclude(a *arrival, whole bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pinned.Add(-a.blob.Size)
	if c.arriving[a.blob] == a {
		delete(c.arriving, a.blob)
	}
	if whole {
		a.ready = a.blob.Size
	}
	a.failed = !whole
	a.wake()
}

func (a *arrival) wake() {
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}

// follow is nil unless a blob is arriving, and the cache does not have it.
func (c *Cache) follow(ctx context.Context, blob job.Blob, offset int64) *follower {
	c.mu.Lock()
	a, has := c.arriving[blob], c.entries[blob] != nil
	c.mu.Unlock()
	if a == nil || has {
		return nil
	}
	file, err := os.Open(a.path)
	if err != nil {
		return nil // it has just ended
	}
	return &follower{ctx: ctx, cache: c, arrival: a, file: file, offset: offset}
}

// follower reads a blob as it arrives.
type follower struct {
	ctx     context.Context
	cache   *Cache
	arrival *arrival
	file    *os.File
	offset  int64
}

func (f *follower) Read(p []byte) (int, error) {
	if f.offset >= f.arrival.blob.Size {
		return 0, io.EOF
	}
	for {
		ready, changed, err := f.look()
		if err != nil {
			return 0, err
		}
		if ready > 0 {
			n, err := f.file.ReadAt(p[:min(int64(len(p)), ready)], f.offset)
			f.offset += int64(n)
			return n, err
		}
		select {
		case <-changed:
		case <-f.ctx.Done():
			return 0, context.Cause(f.ctx)
		}
	}
}

// look says how many bytes can be read now, or else what to wait for.
func (f *follower) look() (ready int64, changed <-chan struct{}, err error) {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	a := f.arrival
	switch {
	case a.failed:
		return 0, nil, job.Errorf(job.Unavailable, "the blob %s has failed to arrive at %s", a.blob.Ref, f.cache.store.cfg.Owner)
	case a.ready > f.offset:
		return a.ready - f.offset, nil, nil
	case a.changed == nil:
		a.changed = make(chan struct{})
	}
	return 0, a.changed, nil
}

func (f *follower) Close() error { return f.file.Close() }
