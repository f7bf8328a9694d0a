package client

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Blobs is those of the home scheduler.
func (c *Client) Blobs(ctx context.Context) (store.Blobs, error) {
	home, err := c.homeConn(ctx)
	if err != nil {
		return nil, err
	}
	return home.blobs, nil
}

// BlobsOf is those of a job's owner. They follow the job to an heir or to the next leader, also in the middle of a Get.
func (c *Client) BlobsOf(ctx context.Context, jobID string) (store.Blobs, error) {
	b := &ownerBlobs{client: c, id: jobID}
	if _, err := b.owner(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

type ownerBlobs struct {
	client *Client
	id     string
	known  atomic.Pointer[conn] // nil once it has failed
}

func (b *ownerBlobs) owner(ctx context.Context) (*conn, error) {
	if s := b.known.Load(); s != nil && s.failure() == nil {
		return s, nil
	}
	answered, err := b.client.askOwner(ctx, &wire.GetStatus{JobID: wire.JobID(b.id)})
	if err != nil {
		return nil, err
	}
	b.known.Store(answered.conn)
	return answered.conn, nil
}

func (b *ownerBlobs) persist(ctx context.Context, try func(store.Blobs) error) error {
	return persist(ctx, session.Persist(session.FailoverTimeout, false), nil, func() error {
		s, err := b.owner(ctx)
		if err != nil {
			return err
		}
		if err = try(s.blobs); err != nil {
			b.known.CompareAndSwap(s, nil)
		}
		return err
	})
}

func (b *ownerBlobs) Lacks(ctx context.Context, jobID string, blobs []job.Blob) (lacking []job.Blob, err error) {
	err = b.persist(ctx, func(at store.Blobs) (err error) {
		lacking, err = at.Lacks(ctx, jobID, blobs)
		return err
	})
	return lacking, err
}

// Put is not tried again, since its reader cannot go back.
func (b *ownerBlobs) Put(ctx context.Context, jobID string, blob job.Blob, r io.Reader) error {
	s, err := b.owner(ctx)
	if err != nil {
		return err
	}
	return s.blobs.Put(ctx, jobID, blob, r)
}

func (b *ownerBlobs) Get(ctx context.Context, jobID string, blob job.Blob, offset int64) (io.ReadCloser, error) {
	return resume(ctx, offset, blob.Size, func(offset int64) (r io.ReadCloser, err error) {
		err = b.persist(ctx, func(at store.Blobs) (err error) {
			r, err = at.Get(ctx, jobID, blob, offset)
			return err
		})
		return r, err
	})
}

// maxBreaks is how often in a row a stream may break with nothing read.
const maxBreaks = 5

// resuming reads a blob, and opens it again at its offset whenever the stream breaks.
type resuming struct {
	io.ReadCloser
	ctx          context.Context
	open         func(offset int64) (io.ReadCloser, error)
	offset, size int64
	breaks       int
	err          error
}

func resume(ctx context.Context, offset, size int64, open func(offset int64) (io.ReadCloser, error)) (io.ReadCloser, error) {
	first, err := open(offset)
	if err != nil {
		return nil, err
	}
	return &resuming{ReadCloser: first, ctx: ctx, open: open, offset: offset, size: size}, nil
}

func (r *resuming) Read(p []byte) (n int, err error) {
	for n == 0 && r.err == nil && len(p) > 0 {
		n, err = r.ReadCloser.Read(p)
		if n > 0 {
			r.offset, r.breaks = r.offset+int64(n), 0
		}
		if err != nil {
			r.err = r.mend(err)
		}
	}
	return n, r.err
}

// mend returns nil if the reading can go on.
func (r *resuming) mend(cause error) error {
	if errors.Is(cause, io.EOF) && r.offset < r.size {
		cause = job.Errorf(job.Unavailable, "the stream ended after %d of %d bytes", r.offset, r.size)
	}
	r.breaks++
	switch {
	case r.offset >= r.size:
		return cause
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	case r.breaks > maxBreaks:
		return cause
	}
	next, err := r.open(r.offset)
	if err == nil {
		_ = r.ReadCloser.Close() // it has failed already
		r.ReadCloser = next
	}
	return err
}
