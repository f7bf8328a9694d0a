package link

import (
	"context"
	"time"

	"github.com/harrier-sched/harrier/internal/socket"
)

const (
	deliveryStall = 2 * time.Second
	deliveryPoll  = 5 * time.Millisecond // the kernel has no event for it
)

// AwaitDelivery waits until the peer's host has all that was sent, however long that takes over
// a slow network, unless it stops moving or the context ends. Close alone allows only a second.
func (l *Link) AwaitDelivery(ctx context.Context) {
	s, networked := l.socket.(*socket.Conn)
	if !networked {
		return
	}
	l.Flush()
	var last socket.Progress
	for moved := time.Now(); time.Since(moved) < deliveryStall; {
		l.mu.Lock()
		writing := l.writing
		l.mu.Unlock()
		now, err := s.Progress()
		if err != nil || !writing && !now.Waiting {
			return
		}
		if now.Sent != last.Sent {
			last, moved = now, time.Now()
		}
		select {
		case <-time.After(deliveryPoll):
		case <-ctx.Done():
			return
		}
	}
}
