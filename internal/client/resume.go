package client

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
)

// maxBreaks is how often in a row a stream may break with nothing read.
const maxBreaks = 5

// opener gives a blob's bytes from an offset, until the context ends, and its whole size.
type opener func(ctx context.Context, offset int64) (r io.ReadCloser, size int64, err error)

// resuming reads a blob, and opens it again at its offset whenever the stream breaks. Close may interrupt a Read.
type resuming struct {
	ctx  context.Context
	stop context.CancelFunc
	open opener

	mu           sync.Mutex
	stream       io.ReadCloser
	offset, size int64
	breaks       int
	err          error
}

func resume(ctx context.Context, offset int64, open opener) (io.ReadCloser, error) {
	ctx, stop := context.WithCancel(ctx)
	stream, size, err := open(ctx, offset)
	if err != nil {
		stop()
		return nil, err
	}
	return &resuming{ctx: ctx, stop: stop, open: open, stream: stream, offset: offset, size: size}, nil
}

func (r *resuming) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for n == 0 && r.err == nil && len(p) > 0 {
		if r.err = r.ctx.Err(); r.err != nil {
			break
		}
		n, err = r.stream.Read(p)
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
	next, _, err := r.open(r.ctx, r.offset)
	if err == nil {
		_ = r.stream.Close() // it has failed already
		r.stream = next
	}
	return err
}

func (r *resuming) Close() error {
	r.stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stream.Close()
}
