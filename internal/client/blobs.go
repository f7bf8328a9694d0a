package client

import (
	"context"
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
	return resume(ctx, offset, func(ctx context.Context, offset int64) (r io.ReadCloser, size int64, err error) {
		err = b.persist(ctx, func(at store.Blobs) (err error) {
			r, err = at.Get(ctx, jobID, blob, offset)
			return err
		})
		return r, blob.Size, err
	})
}
