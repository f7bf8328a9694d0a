package httpapi

import (
	"container/list"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
)

var (
	// A job that ends at once is spared the cost of a watcher.
	readings = &lookout{delay: 10 * time.Millisecond}
	// A question has no deadline, since its answer may wait behind a large commit or cross a slow
	// network, and the links notice a scheduler that is silent. After the delay it ends with its caller.
	questions = &lookout{delay: 10 * time.Second}
)

// lookout watches the connections of requests that last longer than its delay. They share one
// timer, since setting a timer that is due soon wakes a thread.
type lookout struct {
	delay time.Duration

	mu      sync.Mutex
	waiting list.List // of *watch, in the order in which they are due
	armed   bool      // startDue is going to run
}

type watch struct {
	conn   net.Conn
	due    time.Time
	cancel context.CancelFunc
	ended  chan struct{} // nil until the watcher starts
}

// untilHangUp gives a context that ends when the caller closes conn, which fasthttp would notice
// only on a failed write. stop must be called before the server reads from conn again.
func (l *lookout) untilHangUp(conn net.Conn) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	place := l.waiting.PushBack(&watch{conn: conn, due: time.Now().Add(l.delay), cancel: cancel})
	if !l.armed {
		l.armed = true
		time.AfterFunc(l.delay, l.startDue)
	}
	return ctx, func() { l.stop(place) }
}

func (l *lookout) startDue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.waiting.Len() > 0 {
		first := l.waiting.Front()
		if left := time.Until(first.Value.(*watch).due); left > 0 {
			time.AfterFunc(left, l.startDue)
			return
		}
		l.waiting.Remove(first).(*watch).start()
	}
	l.armed = false
}

func (w *watch) start() {
	// The deadline for reading the request would end the watch. Setting one fails only on a
	// closed connection, which the watcher reports.
	_ = w.conn.SetReadDeadline(time.Time{})
	w.ended = make(chan struct{})
	go func() {
		defer close(w.ended)
		if awaitHangUp(w.conn) {
			w.cancel()
		}
	}()
}

func (l *lookout) stop(place *list.Element) {
	l.mu.Lock()
	w := l.waiting.Remove(place).(*watch) // which does nothing to one that has started
	l.mu.Unlock()
	if w.ended != nil {
		_ = w.conn.SetReadDeadline(time.Now())
		<-w.ended
		_ = w.conn.SetReadDeadline(time.Time{})
	}
	w.cancel()
}

// awaitHangUp peeks, so it takes nothing from a next request. If one is there, the end of the
// stream is hidden behind it, and only a failed write will tell.
func awaitHangUp(conn net.Conn) (hungUp bool) {
	if secure, ok := conn.(*certs.Accepted); ok {
		err := secure.AwaitData()
		return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	err = raw.Read(func(fd uintptr) bool {
		n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		if errors.Is(err, syscall.EAGAIN) {
			return false
		}
		hungUp = err != nil || n == 0
		return true
	})
	return hungUp || err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}
