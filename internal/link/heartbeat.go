package link

import (
	"errors"
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	beat       = 400 * time.Millisecond
	quietBeats = 3
)

// ErrSilent is why a link was closed whose peer outlasted the patience.
var ErrSilent = errors.New("no heartbeat")

// Watch says what to do about a peer that has gone silent. The zero value does nothing.
type Watch struct {
	// Patience is the silence after which the link is closed.
	Patience time.Duration
	// OnQuiet is told when the peer has missed a few beats, and when it speaks again.
	OnQuiet func(quiet bool)
}

// startBeating sends a heartbeat when nothing else was sent. Silence is counted in beats, not by
// the clock, so that time in which this process could not run is not held against the peer.
func (l *Link) startBeating(watch Watch) (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(beat)
		defer ticker.Stop()
		for silent := 0; ; {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			l.sendHeartbeat()
			wasQuiet := silent >= quietBeats
			if silent++; l.heard.Swap(false) || l.handling.Load() {
				silent = 0
			}
			if quiet := silent >= quietBeats; quiet != wasQuiet && watch.OnQuiet != nil {
				watch.OnQuiet(quiet)
			}
			if watch.Patience > 0 && time.Duration(silent)*beat >= watch.Patience {
				l.Abort(fmt.Errorf("%w for %v", ErrSilent, watch.Patience))
			}
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}

func (l *Link) sendHeartbeat() {
	l.mu.Lock()
	idle := !l.sent && !l.writing && !l.closing
	if idle {
		l.pending = wire.AppendHeartbeat(l.pending)
	}
	l.sent = false
	l.mu.Unlock()
	l.Flush()
}
