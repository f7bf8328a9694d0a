package journal

import (
	"net"
	"slices"
	"time"
)

// A call between peers may carry any number of bytes over a network of any speed, so it has no
// deadline as a whole. It fails only when it stops moving.
const (
	stallTimeout = 15 * time.Second
	// pieceBytes is how much must leave within one stall timeout.
	pieceBytes = 16 << 10
	// The answer gets a further stall timeout for each storedBytes that the peer must first put on disk.
	storedBytes = 16 << 20
)

// callerConn is the end of a connection that makes calls, one at a time.
type callerConn struct {
	*conn
	window     *window
	unanswered int // bytes written since the last answer
}

func (c *callerConn) Write(p []byte) (n int, err error) {
	for piece := range slices.Chunk(p, pieceBytes) {
		if c.unanswered >= pieceBytes { // heartbeats and other small calls never wait
			if err := c.window.take(c.ctx, len(piece)); err != nil {
				return n, err
			}
		}
		_ = c.SetWriteDeadline(time.Now().Add(stallTimeout)) // a closed connection fails the write too
		written, err := c.conn.Write(piece)
		n, c.unanswered = n+written, c.unanswered+written
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

func (c *callerConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallTimeout * time.Duration(1+c.unanswered/storedBytes)))
	c.unanswered = 0
	return c.conn.Read(p)
}

// calleeConn is the end that answers. It may be idle for ever, but not in the middle of a call:
// while Raft reads a snapshot it does nothing else, not even vote for its sender's successor.
type calleeConn struct {
	net.Conn
	inCall bool
}

func (c *calleeConn) Read(p []byte) (int, error) {
	var deadline time.Time
	if c.inCall {
		deadline = time.Now().Add(stallTimeout)
	}
	_ = c.SetReadDeadline(deadline)
	n, err := c.Conn.Read(p)
	if err != nil {
		_ = c.Close() // or Raft would wait again, to drain the call
	}
	c.inCall = true
	return n, err
}

func (c *calleeConn) Write(answer []byte) (int, error) {
	c.inCall = false
	return c.Conn.Write(answer)
}
