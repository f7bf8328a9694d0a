package journal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const helloTimeout = 2 * time.Second

// hello opens each connection, so that Raft's messages never reach a peer that
// has taken over an address, or one from another journal. One byte accepts it.
type hello struct {
	To        [idSize]byte
	Journal   uint64
	Recovered int64
}

// Serve takes a connection that another peer's Dial opened, and returns once it is closed.
func (j *Journal) Serve(raw net.Conn) {
	c := j.newConn(raw)
	defer c.Close()
	var h hello
	_ = c.SetDeadline(time.Now().Add(helloTimeout))
	if binary.Read(c, binary.BigEndian, &h) != nil || !j.admit(h) {
		return
	}
	_ = c.SetDeadline(time.Time{})
	if _, err := c.Write([]byte{1}); err != nil {
		return
	}
	select {
	case j.transport.incoming <- &calleeConn{Conn: c}:
		<-c.ctx.Done()
	case <-c.ctx.Done():
	}
}

// admit reports whether a caller belongs to this peer's journal. An empty peer
// joins the journal of the first to call it by name.
func (j *Journal) admit(h hello) bool {
	var ours bool
	j.changeIdentity(func(self *identity) {
		if string(h.To[:]) != string(self.ID) || h.Journal == 0 {
			return
		}
		if self.Journal == 0 {
			self.Journal, self.Recovered, self.Pledge = h.Journal, h.Recovered, proposal{}
		}
		ours = self.Journal == h.Journal && self.Recovered == h.Recovered
	})
	return ours
}

// stream is the listener and dialler under Raft's transport.
type stream struct {
	t    *transport
	addr idAddr
}

func (s stream) Dial(target raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	j := s.t.j
	addr := s.t.addrOf(raft.ServerID(target))
	if addr == "" {
		return nil, fmt.Errorf("peer %s has not announced itself", target)
	}
	self := j.identity()
	h := hello{Journal: self.Journal, Recovered: self.Recovered}
	copy(h.To[:], target)
	ctx, cancel := context.WithTimeout(j.ctx, helloTimeout)
	defer cancel()
	raw, err := j.cfg.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	c := j.newConn(raw)
	_ = c.SetDeadline(time.Now().Add(helloTimeout)) // each call sets its own
	if err = binary.Write(c, binary.BigEndian, h); err == nil {
		_, err = io.ReadFull(c, make([]byte, 1))
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return &callerConn{conn: c, window: s.t.windowOf(raft.ServerID(target))}, nil
}

func (s stream) Accept() (net.Conn, error) {
	select {
	case c := <-s.t.incoming:
		return c, nil
	case <-s.t.j.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s stream) Close() error   { return nil }
func (s stream) Addr() net.Addr { return s.addr }

type idAddr string

func (a idAddr) Network() string { return "journal" }
func (a idAddr) String() string  { return string(a) }

// conn falls silent the moment that its peer stops, and then closes.
type conn struct {
	net.Conn
	j      *Journal
	ctx    context.Context
	cancel func()
	close  func() error
}

func (j *Journal) newConn(raw net.Conn) *conn {
	c := &conn{Conn: raw, j: j, close: sync.OnceValue(raw.Close)}
	c.ctx, c.cancel = context.WithCancel(j.ctx)
	context.AfterFunc(c.ctx, func() { _ = c.close() })
	return c
}

func (c *conn) Write(p []byte) (int, error) {
	if c.j.ctx.Err() != nil {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	c.cancel()
	return c.close()
}
