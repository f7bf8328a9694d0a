package link

import (
	"bufio"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/socket"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// maxPending closes a link whose peer reads nothing. Results and output have windows of their
	// own, and a job is at most 2 GiB, so a peer that is merely slow stays below it.
	maxPending = 3 << 30
	keptBuffer = 1 << 20
	// maxOffer is the most that is written without the writer. What the socket does not take is copied.
	maxOffer = 256 << 10
	// A link gets the larger buffer once it has filled the first. Most of a large cluster's never do.
	firstReadBuffer, readBuffer = 2 << 10, 32 << 10
	closeGrace                  = time.Second
	// maxBatch lets the next process start on the first of many messages, while this one handles the rest.
	maxBatch = 32
	// A frame gets trustedFrame bytes at first, and frameGrowth times as many whenever it has filled them.
	trustedFrame = 512 << 10
	frameGrowth  = 4
)

// Link is one end of a connection. Its methods may be called from any goroutine.
type Link struct {
	conn    net.Conn
	socket  net.Conn // conn, or what lies under its TLS
	reader  *bufio.Reader
	filled  bool // its buffer has been full
	batch   []wire.Message
	errands *errands

	mu       sync.Mutex
	pending  []byte
	idle     []byte   // an empty buffer, which becomes the next pending
	bulk     [][]byte // frames that wait behind pending
	due      bool     // pending has been flushed
	writing  bool     // someone has the socket, and will look at pending again
	borrowed bool     // what is being written is a bulk frame
	closing  bool
	sent     bool // since the last beat
	excused  bool // since then the peer has gone to rest, and was not sent anything after
	err      error
	writer   sync.WaitGroup

	signs signs
}

// New makes a link of a connection. Serve must follow, or Abort.
func New(conn net.Conn) *Link {
	return &Link{conn: conn, socket: certs.Socket(conn), reader: bufio.NewReaderSize(conn, firstReadBuffer)}
}

// Send encodes a message for the next Flush. On a closed link it does nothing.
func (l *Link) Send(m wire.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return
	}
	l.noteSent()
	var err error
	l.pending, err = wire.Append(l.pending, m)
	if err != nil {
		l.fail(err)
	} else if len(l.pending) > maxPending {
		l.fail(errors.New("the peer has left over 3 GiB unread"))
	}
}

// Post is Send and Flush.
func (l *Link) Post(m wire.Message) {
	l.Send(m)
	l.Flush()
}

// SendFrame is Send for a message that is encoded, and bulky: every other message goes first. It only
// reads the frame, so links may share one. The caller bounds how much it queues.
func (l *Link) SendFrame(frame []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.bulk = append(l.bulk, frame)
		l.noteSent()
	}
}

// Flush starts sending what has gathered, and does not wait for the peer.
func (l *Link) Flush() { l.flush(true) }

func (l *Link) flush(here bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due = len(l.pending) > 0
	if l.writing || l.err != nil || !l.moreIsDue() {
		return
	}
	l.writing = true
	buf, gone := l.take(), false
	if here {
		l.mu.Unlock()
		buf, gone = l.offer(buf)
		l.mu.Lock()
	}
	if gone && !l.moreIsDue() {
		l.recycle(buf)
		l.stopWriting()
	} else if l.err == nil {
		l.startWriter(buf)
	}
}

// moreIsDue leaves out what has been sent since the last flush. A writer that took each message as it came would never gather any.
func (l *Link) moreIsDue() bool { return l.due || len(l.bulk) > 0 || l.closing && len(l.pending) > 0 }

// offer writes what it can without waiting, and returns what the writer must still send.
func (l *Link) offer(buf []byte) (rest []byte, gone bool) {
	var err error
	switch s := l.socket.(type) {
	case *socket.Conn:
		if len(buf) > maxOffer {
			return buf, false
		}
		gone, err = s.Offer(l.conn, buf)
	case *memory:
		if l.borrowed { // output goes to a caller's function, which may be slow
			return buf, false
		}
		_, err = s.Write(buf)
		gone = true
	default:
		return buf, false
	}
	if err != nil {
		return buf, false // the writer meets the error again
	}
	return buf[:0], gone
}

func (l *Link) take() (buf []byte) {
	l.borrowed = len(l.pending) == 0
	if l.borrowed {
		buf, l.bulk[0], l.bulk = l.bulk[0], nil, l.bulk[1:]
		return buf
	}
	buf, l.pending, l.idle, l.due = l.pending, l.idle, nil, false
	return buf
}

func (l *Link) recycle(buf []byte) {
	if cap(buf) <= keptBuffer && !l.borrowed {
		l.idle = buf[:0]
	}
}

// startWriter gives writes that may block a goroutine, for as long as there is something to send.
func (l *Link) startWriter(buf []byte) {
	l.writer.Go(func() {
		for more := true; more; {
			buf, more = l.written(buf, l.write(buf))
		}
	})
}

func (l *Link) write(buf []byte) (err error) {
	if len(buf) > 0 {
		_, err = l.conn.Write(buf)
	} else if s, ok := l.socket.(*socket.Conn); ok {
		_, err = s.Write(nil) // what an offer left over
	}
	return err
}

func (l *Link) written(buf []byte, err error) (next []byte, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recycle(buf)
	if err != nil {
		l.fail(err)
	}
	if l.err != nil || !l.moreIsDue() {
		l.stopWriting()
		return nil, false
	}
	return l.take(), true
}

func (l *Link) stopWriting() {
	l.writing = false
	if !l.closing {
		return
	}
	// Closing both ways could reset the connection, and lose what the peer has not read yet.
	// TLS's own farewell could block, and frames show by themselves whether they are whole.
	s, networked := l.socket.(*socket.Conn)
	if !networked {
		l.fail(net.ErrClosed)
	} else if err := s.CloseWrite(); err != nil {
		l.fail(net.ErrClosed)
	}
}

// Close sends what has gathered and then ends Serve, within a second. It runs no handler, so the
// caller may hold locks.
func (l *Link) Close() {
	l.flush(false)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return
	}
	l.closing = true
	_ = l.conn.SetDeadline(time.Now().Add(closeGrace)) // fails only if it is closed already
	if !l.writing {
		l.stopWriting()
	}
}

// Abort closes the link at once. Serve returns the first cause.
func (l *Link) Abort(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fail(cause)
}

func (l *Link) fail(cause error) {
	if l.err != nil {
		return
	}
	if l.closing {
		cause = net.ErrClosed
	}
	l.err, l.closing, l.pending, l.bulk, l.due = cause, true, nil, nil, false
	_ = l.socket.Close()
}

// Serve passes messages to handle, several at a time if they have arrived, until the link closes.
// It returns the cause: io.EOF if the peer closed it, net.ErrClosed if this end did.
func (l *Link) Serve(watch Watch, handle func([]wire.Message)) error {
	if m, ok := l.conn.(*memory); ok {
		readAhead, _ := l.reader.Peek(l.reader.Buffered())
		return l.end(m.serve(readAhead, handle))
	}
	if _, networked := l.socket.(*socket.Conn); networked {
		defer l.startBeating(watch)()
	}
	for {
		if err := l.handleNext(handle); err != nil {
			return l.end(err)
		}
	}
}

// handleNext waits for messages, and passes on those that have arrived.
func (l *Link) handleNext(handle func([]wire.Message)) (err error) {
	for err == nil && (len(l.batch) == 0 || len(l.batch) < maxBatch && l.frameAtHand()) {
		var m wire.Message
		m, err = l.read()
		if m != nil {
			l.batch = append(l.batch, m)
		}
	}
	if len(l.batch) > 0 {
		l.signs.handling.Store(true)
		handle(l.batch)
		l.signs.handling.Store(false)
		clear(l.batch)
		l.batch = l.batch[:0]
	}
	return err
}

func (l *Link) end(cause error) error {
	l.Abort(cause)
	l.writer.Wait()
	return l.err
}

func (l *Link) frameAtHand() bool {
	if l.reader.Buffered() < wire.HeaderSize {
		return false
	}
	header, _ := l.reader.Peek(wire.HeaderSize)
	size, err := wire.Size(header)
	return err != nil || l.reader.Buffered() >= wire.HeaderSize+size
}

func (l *Link) read() (wire.Message, error) {
	if l.filled && l.reader.Buffered() == 0 && l.reader.Size() < readBuffer {
		l.reader = bufio.NewReaderSize(l.conn, readBuffer)
	}
	header, err := l.reader.Peek(wire.HeaderSize)
	if err != nil {
		return nil, err
	}
	l.filled = l.filled || l.reader.Buffered() == firstReadBuffer
	size, err := wire.Size(header)
	if err != nil {
		return nil, err
	}
	_, _ = l.reader.Discard(wire.HeaderSize) // they were peeked
	frame, err := l.readFrame(size)
	if err != nil {
		return nil, err
	}
	return wire.Decode(frame)
}

// readFrame makes room as the bytes come, and not on the word of the header.
func (l *Link) readFrame(size int) ([]byte, error) {
	frame := make([]byte, 0, min(size, trustedFrame))
	for len(frame) < size {
		if len(frame) == cap(frame) {
			frame = append(make([]byte, 0, min(size, frameGrowth*len(frame))), frame...)
		}
		// Two bytes tell a heartbeat. Of a large frame on a slow network, each piece is a sign of life.
		room := frame[len(frame):cap(frame)]
		n, err := io.ReadAtLeast(l.reader, room, min(2, len(room)))
		if err != nil {
			return nil, err
		}
		frame = frame[:len(frame)+n]
		l.hear(frame)
	}
	return frame, nil
}
