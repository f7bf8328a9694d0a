package socket

import (
	"cmp"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
)

// Conn is a net.Conn.
type Conn struct {
	*net.TCPConn
	raw syscall.RawConn

	in, out  transfer
	offering atomic.Bool
	kept     []byte // what an offer left over; out guards it
}

// transfer holds the arguments of a call, so that making one allocates nothing.
type transfer struct {
	sync.Mutex
	data  []byte
	done  int
	errno syscall.Errno
	step  func(fd uintptr) (finished bool)
}

// Wrap returns any other kind of connection as it is.
func Wrap(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	c := &Conn{TCPConn: tcp}
	c.raw, _ = tcp.SyscallConn() // fails only on a zero TCPConn
	c.in.step, c.out.step = c.readStep, c.writeStep
	return c
}

func (c *Conn) Read(into []byte) (int, error) {
	if len(into) == 0 {
		return 0, nil
	}
	c.in.Lock()
	defer c.in.Unlock()
	n, err := c.in.run("read", c.raw.Read, into)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) readStep(fd uintptr) bool {
	t := &c.in
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		t.done, t.errno = receive(fd, t.data)
	}
	return t.errno != syscall.EAGAIN
}

// Write first sends what an offer left over, even if data is empty.
func (c *Conn) Write(data []byte) (n int, err error) {
	c.out.Lock()
	defer c.out.Unlock()
	if len(c.kept) > 0 {
		n, err = c.out.run("write", c.raw.Write, c.kept)
		c.kept, n = c.kept[n:], 0
	}
	if len(c.kept) == 0 && len(data) > 0 {
		n, err = c.out.run("write", c.raw.Write, data)
	}
	if c.offering.Load() { // the write that sends the rest meets any error again
		c.kept = append(c.kept, data[n:]...)
		return len(data), nil
	}
	c.kept = nil
	return n, err
}

func (c *Conn) writeStep(fd uintptr) bool {
	t := &c.out
	for t.errno = 0; t.done < len(t.data) && (t.errno == 0 || t.errno == syscall.EINTR); {
		var n int
		n, t.errno = send(fd, t.data[t.done:])
		t.done += n
	}
	return t.errno != syscall.EAGAIN || c.offering.Load()
}

// Offer writes to w, which is c or TLS over it, and does not wait for the peer. Unless it reports
// that all has gone, a Write to c must follow. Offers and writes take turns.
func (c *Conn) Offer(w io.Writer, data []byte) (gone bool, err error) {
	c.offering.Store(true)
	_, err = w.Write(data)
	c.offering.Store(false)
	c.out.Lock()
	defer c.out.Unlock()
	return len(c.kept) == 0, err
}

func (t *transfer) run(op string, whenReady func(func(uintptr) bool) error, data []byte) (int, error) {
	t.data, t.done, t.errno = data, 0, 0
	err := whenReady(t.step)
	if t.data = nil; err == nil && t.errno != 0 {
		err = &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(op, t.errno)}
	}
	return t.done, err
}

// Progress is how far the kernel is with what was written.
type Progress struct {
	Sent    uint64 // grows while the peer takes bytes
	Waiting bool   // the peer has not acknowledged them all
}

// Progress fails on a connection that is closed.
func (c *Conn) Progress() (p Progress, err error) {
	closed := c.raw.Control(func(fd uintptr) { p, err = progress(fd) })
	return p, cmp.Or(closed, err)
}

// Unread reports whether bytes have arrived that nobody has read yet. It does not wait.
func (c *Conn) Unread() (some bool) {
	_ = c.raw.Control(func(fd uintptr) { // a closed connection has none
		n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		some = err == nil && n > 0
	})
	return some
}

// WakeMonitor makes sure that goroutines are pre-empted from now on. Call it before starting work
// that may keep every processor busy.
func WakeMonitor() { _, _ = syscall.Write(-1, nil) } // any ordinary system call does it
