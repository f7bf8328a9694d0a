package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// promptReply is how long a read waits on its own thread, during which Go may not lend that thread's processor to other goroutines.
const promptReply = time.Millisecond

// Replies is the reading end of a pipe whose writer mostly answers within microseconds. It is kept out of Go's poller, which
// would wake two more threads for each reply, unless a read has to wait for long. One goroutine at a time may read.
type Replies struct {
	fd int

	mu       sync.Mutex
	deadline time.Time
	polled   *os.File // a copy of fd, while a read waits in the poller
	closed   bool
}

// NewReplies also returns the writing end.
func NewReplies() (*Replies, *os.File, error) {
	r, w, err := rawPipe()
	if err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	_ = unix.SetNonblock(r, true) // it cannot fail on a new pipe
	return &Replies{fd: r}, os.NewFile(uintptr(w), "pipe"), nil
}

func (r *Replies) Read(into []byte) (int, error) {
	for {
		watched := [1]unix.PollFd{{Fd: int32(r.fd), Events: unix.POLLIN}}
		if ready, _ := unix.Poll(watched[:], int(promptReply.Milliseconds())); ready > 0 {
			switch n, err := unix.Read(r.fd, into); {
			case n > 0:
				return n, nil
			case err == nil:
				return 0, io.EOF
			}
		}
		polled, err := r.enterPoller()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		}
		if err == nil { // or else descriptors are short, and it goes on waiting here
			defer r.leavePoller()
			return polled.Read(into)
		}
	}
}

func (r *Replies) enterPoller() (*os.File, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.deadline.IsZero() && time.Now().After(r.deadline) {
		return nil, os.ErrDeadlineExceeded
	}
	fd, err := unix.FcntlInt(uintptr(r.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	r.polled = os.NewFile(uintptr(fd), "pipe")
	_ = r.polled.SetDeadline(r.deadline)
	return r.polled, nil
}

func (r *Replies) leavePoller() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, r.polled = r.polled.Close(), nil
}

// SetDeadline ends the waiting of this and later reads at some time.
func (r *Replies) SetDeadline(t time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.deadline = t; r.polled != nil {
		_ = r.polled.SetDeadline(t)
	}
}

// Unread is the number of bytes that wait.
func (r *Replies) Unread() int { return unreadIn(r.fd) }

// Close may be repeated, but not be called during a read.
func (r *Replies) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		_, r.closed = unix.Close(r.fd), true
	}
}
