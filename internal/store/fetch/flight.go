package fetch

import (
	"context"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// flight is a blob that some errands want. They take turns, so that if one is cancelled the next goes on where it stopped.
type flight struct {
	blob    job.Blob
	errands int           // needs the fetcher's lock
	turn    chan struct{} // is full while one has it
	writer  *store.Writer // needs the turn
}

// begin takes the blob's room, and lets others follow it, unless that has been done.
func (f *flight) begin(cache *store.Cache) (err error) {
	if f.writer == nil {
		f.writer, err = cache.Expect(f.blob)
	}
	return err
}

// join pins a blob, or else waits for the turn to fetch it.
func (e *errand) join(ctx context.Context, blob job.Blob) error {
	if e.pin(blob) || e.flight != nil && e.flight.blob == blob {
		return nil
	}
	e.leave()
	e.mu.Lock()
	f := e.flights[blob]
	if f == nil {
		f = &flight{blob: blob, turn: make(chan struct{}, 1)}
		e.flights[blob] = f
	}
	f.errands++
	e.mu.Unlock()
	select {
	case f.turn <- struct{}{}:
		e.flight = f
		e.pin(blob)
		return nil
	case <-ctx.Done():
		e.countOut(f)
		return ctx.Err()
	}
}

func (e *errand) pin(blob job.Blob) bool {
	unpin, ok := e.cache.Pin(blob)
	if ok {
		e.unpin = unpin
	}
	return ok
}

// leave passes the turn on.
func (e *errand) leave() {
	if f := e.flight; f != nil {
		e.flight = nil
		<-f.turn
		e.countOut(f)
	}
}

// countOut removes what has arrived of a blob that nobody wants any more.
func (e *errand) countOut(f *flight) {
	e.mu.Lock()
	f.errands--
	last := f.errands == 0
	if last {
		delete(e.flights, f.blob)
	}
	e.mu.Unlock()
	if last && f.writer != nil {
		f.writer.Abort()
	}
}
