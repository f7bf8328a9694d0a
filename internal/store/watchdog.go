package store

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// ErrStalled is in the error for a source that has stopped sending.
var ErrStalled = job.Errorf(job.Unavailable, "the transfer has stalled")

// Watched is [Blobs.Get] for a source that may stall. It fails with [ErrStalled] once it has waited for so long for a byte.
// The time that its reader takes between reads does not count.
func Watched(ctx context.Context, stall time.Duration, source string, get func(context.Context) (io.ReadCloser, error)) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watched{ctx: ctx, cancel: cancel, stall: stall}
	w.timer = time.AfterFunc(stall, func() { cancel(fmt.Errorf("%w: %s has sent nothing for %v", ErrStalled, source, stall)) })
	var err error
	w.stream, err = get(ctx)
	if err = w.waited(err); err != nil {
		cancel(nil)
		return nil, err
	}
	return w, nil
}

type watched struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	stall  time.Duration
	timer  *time.Timer
	stream io.ReadCloser
}

func (w *watched) Read(p []byte) (int, error) {
	w.timer.Reset(w.stall)
	n, err := w.stream.Read(p)
	return n, w.waited(err)
}

func (w *watched) waited(err error) error {
	w.timer.Stop()
	if err != nil && err != io.EOF && w.ctx.Err() != nil { //nolint:errorlint // a reader returns it bare
		return context.Cause(w.ctx)
	}
	return err
}

func (w *watched) Close() error {
	defer w.cancel(nil)
	return w.stream.Close()
}
