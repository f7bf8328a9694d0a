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

type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// pipe is our end of one of a process's standard streams.
type pipe struct {
	file  *os.File // nil if the stream is /dev/null
	fd    int
	child int // the other end, or -1 once it is closed
}

// streams moves one command's input and output.
type streams struct {
	pipes      [3]pipe
	copiers    sync.WaitGroup
	reading    atomic.Int32  // outputs that have not ended
	ended      chan struct{} // closed when there are none; nil if there never were
	stdinInode uint64
}

// open makes the pipes that c needs, and returns the process's three files. Admit may refuse a descriptor.
func (s *streams) open(c *Command, null int, admit func(fd int) error) ([]int, error) {
	files := []int{null, null, null}
	for i, wanted := range [3]bool{len(c.Stdin) > 0, c.Stdout != nil, c.Stderr != nil} {
		if !wanted {
			continue
		}
		ours, theirs, err := rawPipe()
		if err != nil {
			return nil, os.NewSyscallError("pipe", err)
		}
		if i == 0 {
			var stat unix.Stat_t
			_ = unix.Fstat(ours, &stat)
			ours, theirs, s.stdinInode = theirs, ours, stat.Ino
		}
		s.pipes[i] = pipe{file: pollable(ours, "pipe"), fd: ours, child: theirs}
		if err := admit(max(ours, theirs)); err != nil {
			return nil, err
		}
		files[i] = theirs
	}
	return files, nil
}

// pollable makes a descriptor non-blocking, so that NewFile hands it to Go's poller.
func pollable(fd int, name string) *os.File {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK)
	return os.NewFile(uintptr(fd), name)
}

func (s *streams) closeChildEnds() {
	for i := range s.pipes {
		if p := &s.pipes[i]; p.file != nil && p.child >= 0 {
			_ = syscall.Close(p.child)
			p.child = -1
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
			if _, err := w.Write(buf[:n]); err != nil {
				w = io.Discard
			}
		}
	}
	if errors.Is(copyAll(p.file), os.ErrDeadlineExceeded) {
		// All that the task wrote is in the pipe by now. Take just that, since
		// a process beyond our reach may hold the pipe open for ever.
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

// isHeld reports whether any process still has stdout or stderr open, however far the Writers lag.
func (s *streams) isHeld() bool {
	if s.reading.Load() == 0 {
		return false
	}
	for _, p := range s.pipes[1:] {
		if p.file == nil {
			continue
		}
		watched := []unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(watched, 0); err != nil || watched[0].Revents&unix.POLLHUP == 0 {
			return true
		}
	}
	return false
}

// finish delivers what is still in the pipes, and closes them. The task's processes must be gone.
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
