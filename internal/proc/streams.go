package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// pipe is our end of one of a process's standard streams.
type pipe struct {
	open  bool // or else the stream is /dev/null
	fd    int
	file  *os.File // has fd in Go's poller, from start on
	child int      // the other end, or -1 once it is closed

	passing sync.Mutex // held from a read of output until its Writer has had that
	to      io.Writer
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
	files := append(make([]int, 0, 5), null, null, null)
	s.pipes[1].to, s.pipes[2].to = c.Stdout, c.Stderr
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
		p := &s.pipes[i]
		p.open, p.fd, p.child = true, ours, theirs
		if err := admit(max(ours, theirs)); err != nil {
			return nil, err
		}
		files[i] = theirs
	}
	return files, nil
}

// outputs is our ends of stdout and stderr, or of those that are wanted.
func (s *streams) outputs() []int {
	fds := make([]int, 0, 2)
	for i := 1; i < len(s.pipes); i++ {
		if p := &s.pipes[i]; p.open {
			fds = append(fds, p.fd)
		}
	}
	return fds
}

// pollable makes a descriptor non-blocking, so that NewFile hands it to Go's poller.
func pollable(fd int, name string) *os.File {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK)
	return os.NewFile(uintptr(fd), name)
}

func (s *streams) closeChildEnds() {
	for i := range s.pipes {
		if p := &s.pipes[i]; p.open && p.child >= 0 {
			closePipe(p.child)
			p.child = -1
		}
	}
}

// start sets the copiers going. A command that is already over needs none, since finish takes what it has left.
func (s *streams) start(c Command) {
	for i := range s.pipes {
		if p := &s.pipes[i]; p.open {
			p.file = pollable(p.fd, "pipe")
		}
	}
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
			s.pipes[1+i].copyOutput()
			s.endOutput()
		})
	}
	if c.Drain != nil {
		c.Drain.of = s
	}
}

func (s *streams) endOutput() {
	if s.reading.Add(-1) == 0 {
		close(s.ended)
	}
}

// copyOutput copies until the pipe ends or finish interrupts it.
func (p *pipe) copyOutput() {
	conn, err := p.file.SyscallConn()
	for ended := false; err == nil && !ended; {
		err = conn.Read(func(uintptr) (readable bool) {
			p.passing.Lock()
			defer p.passing.Unlock()
			n, err := p.pass(len(buffer{}))
			readable = !errors.Is(err, unix.EAGAIN)
			ended = readable && n <= 0 && !errors.Is(err, unix.EINTR)
			return readable
		})
	}
	// All that the task wrote is in the pipe by now. Take just that, since a process beyond our reach may hold the pipe open for ever.
	if errors.Is(err, os.ErrDeadlineExceeded) {
		p.drain()
	}
}

// pass gives the Writer up to so many bytes, without waiting for any.
func (p *pipe) pass(most int) (int, error) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	n, err := readPipe(p.fd, buf[:min(most, len(buf))])
	if n > 0 {
		if _, err := p.to.Write(buf[:n]); err != nil {
			p.to = io.Discard
		}
	}
	return n, err
}

// drain passes on what is in the pipe now, unless that has been closed.
func (p *pipe) drain() {
	conn, err := p.file.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Control(func(uintptr) {
		p.passing.Lock()
		defer p.passing.Unlock()
		p.passUnread()
	})
}

func (p *pipe) passUnread() {
	for n, left := 1, unreadIn(p.fd); left > 0 && n > 0; left -= n {
		n, _ = p.pass(left)
	}
}

// Drain belongs to one command, and may be used once that has started.
type Drain struct{ of *streams }

// Now returns when the Writers have had all that the command has written so far.
func (d *Drain) Now() {
	d.of.pipes[1].drain()
	d.of.pipes[2].drain()
}

// Unread is the number of bytes that wait in a pipe. On Linux either end tells; on macOS the
// writing end always gives 0.
func Unread(pipe *os.File) (n int) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n = unreadIn(int(fd)) })
	}
	return n
}

// isHeld reports whether any process still has stdout or stderr open, however far the Writers lag.
func (s *streams) isHeld() bool {
	for _, fd := range s.outputs() {
		if hasWriter(fd) {
			return true
		}
	}
	return false
}

// finish delivers what is still in the pipes, and closes them. The task's processes must be gone.
func (s *streams) finish() {
	for i := range s.pipes {
		if p := &s.pipes[i]; p.file != nil {
			_ = p.file.SetDeadline(time.Unix(1, 0))
		}
	}
	s.copiers.Wait()
	for i := range s.pipes {
		if p := &s.pipes[i]; p.file != nil {
			_ = p.file.Close()
		} else if p.open {
			if p.to != nil {
				p.passUnread()
			}
			closePipe(p.fd)
		}
	}
}
