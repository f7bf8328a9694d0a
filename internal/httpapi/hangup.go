package httpapi

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
)

// watchAfter spares a job that ends at once the cost of a watcher.
const watchAfter = 10 * time.Millisecond

// untilHangUp gives a context that ends when the caller closes conn, which fasthttp would notice
// only on a failed write. stop must be called before the server reads from conn again.
func untilHangUp(conn net.Conn) (ctx context.Context, stop func()) {
	return untilHangUpAfter(conn, watchAfter)
}

// untilHangUpAfter starts to watch only after a delay.
func untilHangUpAfter(conn net.Conn, delay time.Duration) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	// The deadline for reading the request would end the watch. These calls fail only on a
	// closed connection, which the watcher reports.
	_ = conn.SetReadDeadline(time.Time{})
	stopped := make(chan struct{})
	watcher := time.AfterFunc(delay, func() {
		defer close(stopped)
		if awaitHangUp(conn) {
			cancel()
		}
	})
	return ctx, func() {
		if !watcher.Stop() {
			_ = conn.SetReadDeadline(time.Now())
			<-stopped
			_ = conn.SetReadDeadline(time.Time{})
		}
		cancel()
	}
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
