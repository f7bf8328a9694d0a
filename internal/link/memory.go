package link

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/wire"
)

// memory is one end of a connection within a process. Until its link is served it is read like a
// socket. From then on a write runs the far end's handler on the writer's goroutine, so a call
// reaches an embedded scheduler, and its answer the caller, with no goroutine in between.
type memory struct {
	net.Conn // nil: a link asks for no addresses
	far      *memory
	closed   chan struct{} // both ends'
	close    func()

	mu       sync.Mutex // held while the handler runs
	unread   bytes.Buffer
	arrived  chan struct{}
	deadline time.Time
	handle   func([]wire.Message)
	batch    []wire.Message
	err      error
}

// Pipe is the two ends of a connection within this process, for New.
func Pipe() (near, far net.Conn) {
	closed := make(chan struct{})
	end := sync.OnceFunc(func() { close(closed) })
	a := &memory{closed: closed, close: end, arrived: make(chan struct{}, 1)}
	b := &memory{closed: closed, close: end, arrived: make(chan struct{}, 1), far: a}
	a.far = b
	return a, b
}

// Write takes whole frames.
func (m *memory) Write(frames []byte) (int, error) {
	far := m.far
	far.mu.Lock()
	defer far.mu.Unlock()
	select {
	case <-m.closed:
		return 0, io.ErrClosedPipe
	default:
	}
	if far.handle != nil {
		far.deliver(frames, far.handle)
		return len(frames), nil
	}
	select {
	case far.arrived <- struct{}{}:
	default:
	}
	return far.unread.Write(frames)
}

// deliver closes the connection if the handler fails, and does not pass a panic on to the writer.
func (m *memory) deliver(frames []byte, handle func([]wire.Message)) {
	defer func() {
		if cause := recover(); cause != nil {
			m.err = panicked(cause)
		}
		clear(m.batch)
		m.batch = m.batch[:0]
		if m.err != nil {
			m.close()
		}
	}()
	for len(frames) > 0 && m.err == nil {
		size, _ := wire.Size(frames) // Append wrote it
		var message wire.Message
		message, m.err = wire.Decode(bytes.Clone(frames[wire.HeaderSize:][:size]))
		if message != nil {
			m.batch = append(m.batch, message)
		}
		frames = frames[wire.HeaderSize+size:]
	}
	if len(m.batch) > 0 {
		handle(m.batch)
	}
}

// serve passes on what was read ahead and what is unread, and then lets writers call handle.
func (m *memory) serve(readAhead []byte, handle func([]wire.Message)) error {
	for frames, served := bytes.Clone(readAhead), false; !served; {
		m.mu.Lock()
		frames, m.unread = append(frames, m.unread.Bytes()...), bytes.Buffer{}
		served = len(frames) == 0
		if served {
			m.handle = handle
		}
		m.mu.Unlock()
		if !served {
			m.deliver(frames, handle) // unlocked, since what it causes may be written here
			frames = nil
		}
	}
	<-m.closed
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil {
		return m.err
	}
	return io.EOF
}

func (m *memory) Read(into []byte) (int, error) {
	for closed := false; ; {
		m.mu.Lock()
		n, _ := m.unread.Read(into)
		deadline := m.deadline
		m.mu.Unlock()
		switch {
		case n > 0:
			return n, nil
		case closed:
			return 0, io.EOF
		}
		select {
		case <-m.arrived:
		case <-m.closed:
			closed = true
		case <-time.After(time.Until(deadline)):
			return 0, os.ErrDeadlineExceeded
		}
	}
}

// SetReadDeadline is for the hello, the only thing that is ever read.
func (m *memory) SetReadDeadline(deadline time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deadline = deadline
	return nil
}

// SetDeadline has nothing to limit: a write never waits for a reader.
func (*memory) SetDeadline(time.Time) error { return nil }

func (m *memory) Close() error {
	m.close()
	return nil
}

func (*memory) RemoteAddr() net.Addr { return &net.UnixAddr{Net: "memory", Name: "this process"} }
