package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// After the leader exits, its descendants have lingerTicks ticks to close the
	// pipes. A tick does not count while a slow Writer may be what holds them
	// up, that is, with backedUpBytes unread in a pipe, until they have written
	// lingerBytes more.
	lingerTick    = 20 * time.Millisecond
	lingerTicks   = 25
	backedUpBytes = 8 << 10
	lingerBytes   = 4 << 20
)

type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// pipe is our end of one of a process's standard streams.
type pipe struct {
	file  *os.File // nil if the stream is /dev/null
	fd    int
	child int // the other end
}

// streams moves one command's input and output.
type streams struct {
	pipes   [3]pipe
	copiers sync.WaitGroup
	reading atomic.Int32  // outputs that have not ended
	ended   chan struct{} // closed when there are none; nil if there never were
	copied  atomic.Int64
}

// open makes the pipes that c needs, and returns the process's three files.
func (s *streams) open(c Command, null uintptr) ([3]uintptr, error) {
	files := [3]uintptr{null, null, null}
	for i, wanted := range [3]bool{len(c.Stdin) > 0, c.Stdout != nil, c.Stderr != nil} {
		if !wanted {
			continue
		}
		ours, theirs, err := rawPipe()
		if err != nil {
			s.closeChildEnds()
			return files, os.NewSyscallError("pipe", err)
		}
		if i == 0 {
			ours, theirs = theirs, ours
		}
		// Only our end is non-blocking, which makes NewFile hand it to Go's poller.
		_, _ = unix.FcntlInt(uintptr(ours), unix.F_SETFL, unix.O_NONBLOCK)
		s.pipes[i] = pipe{file: os.NewFile(uintptr(ours), "pipe"), fd: ours, child: theirs}
		files[i] = uintptr(theirs)
	}
	return files, nil
}

func (s *streams) closeChildEnds() {
	for _, p := range s.pipes {
		if p.file != nil {
			_ = syscall.Close(p.child)
		}
	}
}

func (s *streams) start(c Command) {
	if in := s.pipes[0].file; in != nil {
		data := c.Stdin
		s.copiers.Go(func() {
			_, _ = in.Write(data) // a program need not read its input
			_ = in.Close()
		})
	}
	if c.Stdout == nil && c.Stderr == nil {
		return
	}
	s.ended = make(chan struct{})
	s.reading.Store(2)
	for i, w := range [2]io.Writer{c.Stdout, c.Stderr} {
		if w == nil {
			s.endOutput()
			continue
		}
		s.copiers.Go(func() {
			s.copyOutput(w, &s.pipes[1+i])
			s.endOutput()
		})
	}
}

func (s *streams) endOutput() {
	if s.reading.Add(-1) == 0 {
		close(s.ended)
	}
}

// copyOutput copies until the pipe ends or finish interrupts it.
func (s *streams) copyOutput(w io.Writer, p *pipe) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	copyAll := func(r io.Reader) error {
		for {
			n, err := r.Read(buf[:])
			if err != nil {
				return err
			}
			s.copied.Add(int64(n))
			if _, err := w.Write(buf[:n]); err != nil {
				w = io.Discard
			}
		}
	}
	if errors.Is(copyAll(p.file), os.ErrDeadlineExceeded) {
		// All that the group wrote is in the pipe by now. Take just that, since
		// a process that left the group may hold the pipe open for ever.
		_ = p.file.SetDeadline(time.Time{})
		_ = copyAll(io.LimitReader(p.file, int64(p.unread())))
	}
}

func (p *pipe) unread() int {
	if p.file == nil {
		return 0
	}
	n, _ := unix.IoctlGetInt(p.fd, ioctlUnread)
	return n
}

// Unread is the number of bytes that wait in a pipe. On Linux either end tells; on macOS the
// writing end always gives 0.
func Unread(pipe *os.File) (n int) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), ioctlUnread) })
	}
	return n
}

// linger waits a bounded while for the output to end, or for either channel to close.
func (s *streams) linger(cancelled, closed <-chan struct{}) {
	if s.reading.Load() == 0 {
		return
	}
	limit := s.copied.Load() + lingerBytes
	ticker := time.NewTicker(lingerTick)
	defer ticker.Stop()
	for left := lingerTicks; left > 0; {
		select {
		case <-s.ended:
			return
		case <-cancelled:
			return
		case <-closed:
			return
		case <-ticker.C:
		}
		if max(s.pipes[1].unread(), s.pipes[2].unread()) < backedUpBytes || s.copied.Load() > limit {
			left--
		}
	}
}

// finish delivers what is still in the pipes, and closes them. The group must be gone.
func (s *streams) finish() {
	for _, p := range s.pipes {
		if p.file != nil {
			_ = p.file.SetDeadline(time.Unix(1, 0))
		}
	}
	s.copiers.Wait()
	for _, p := range s.pipes {
		if p.file != nil {
			_ = p.file.Close()
		}
	}
}
