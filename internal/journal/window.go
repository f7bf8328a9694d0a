package journal

import (
	"context"
	"math"
	"os"
	"sync"
	"time"
)

const (
	firstWindow = 32 << 10
	// A heartbeat that takes this much longer than the quickest one has met no queue, or a long one.
	shortQueue = 20 * time.Millisecond
	longQueue  = electionTimeout / 3
)

// window limits what large calls send to one peer between two of its answers to heartbeats. Left
// to itself TCP fills the queue of a slow network, the heartbeats wait there behind the entries,
// and the leader is deposed by its own commit.
type window struct {
	mu       sync.Mutex
	size     int
	used     int
	quickest time.Duration // of the heartbeats' round trips
	renewed  chan struct{} // closed by the next answer, if a call waits for that
}

func newWindow() *window { return &window{size: firstWindow, quickest: math.MaxInt64} }

// take waits until there is room, and counts so many bytes as sent.
func (w *window) take(ctx context.Context, bytes int) error {
	for {
		renewed := w.tryTake(bytes)
		if renewed == nil {
			return nil
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(stallTimeout):
			return os.ErrDeadlineExceeded
		}
	}
}

// tryTake returns what to wait for, if there is no room.
func (w *window) tryTake(bytes int) (renewed <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.used < w.size {
		w.used += bytes
		return nil
	}
	if w.renewed == nil {
		w.renewed = make(chan struct{})
	}
	return w.renewed
}

// departure is when a call left, and what it may have to queue behind.
type departure struct {
	sent   time.Time
	behind int // bytes of the window
}

func (w *window) depart() departure {
	w.mu.Lock()
	defer w.mu.Unlock()
	return departure{time.Now(), w.used}
}

// renew frees what an answered heartbeat was behind, and fits the window to the queue that it met.
func (w *window) renew(answered departure) {
	w.mu.Lock()
	defer w.mu.Unlock()
	roundTrip := time.Since(answered.sent)
	w.quickest = min(w.quickest, roundTrip)
	switch queued := roundTrip - w.quickest; {
	case queued > longQueue && answered.behind > 0:
		w.size = max(pieceBytes, w.size/2)
	case queued < shortQueue && answered.behind >= w.size:
		w.size *= 2
	}
	w.used = max(0, w.used-answered.behind)
	if w.renewed != nil {
		close(w.renewed)
		w.renewed = nil
	}
}

// forgetRoute is for a peer that has stopped answering, and may come back somewhere else.
func (w *window) forgetRoute() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size, w.quickest = firstWindow, math.MaxInt64
}
