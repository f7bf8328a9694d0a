package remote

import (
	"io"
	"net"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/socket"
	"github.com/harrier-sched/harrier/internal/store"
)

// bulk reads and writes large streams that lead to a connection.
type bulk struct {
	underTLS *socket.Conn // nil if the connection is plain
}

func bulkOf(conn net.Conn) bulk {
	if s, ok := certs.Socket(conn).(*socket.Conn); ok && s != conn {
		return bulk{s}
	}
	return bulk{}
}

func (b bulk) read(r io.Reader, p []byte) (int, error) {
	if b.underTLS == nil {
		return r.Read(p)
	}
	return b.underTLS.ReadBulk(r, p)
}

// write calls before ahead of each piece.
func (b bulk) write(w io.Writer, p []byte, before func() error) (n int, err error) {
	for n < len(p) && err == nil {
		piece, written := p[n:min(len(p), n+socket.BulkSize)], 0
		if err = before(); err != nil {
			break
		}
		if b.underTLS == nil {
			written, err = w.Write(piece)
		} else {
			written, err = b.underTLS.WriteBulk(w, piece)
		}
		n += written
	}
	return n, err
}

// bulkConn is a client's connection.
type bulkConn struct {
	net.Conn
	bulk bulk
}

func (c bulkConn) Read(p []byte) (int, error) { return c.bulk.read(c.Conn, p) }

func (c bulkConn) Write(p []byte) (int, error) {
	return c.bulk.write(c.Conn, p, func() error { return nil })
}

// ReadFrom gets the body of a request, which the transport would otherwise copy in small pieces.
func (c bulkConn) ReadFrom(r io.Reader) (int64, error) {
	if body, ok := r.(*io.LimitedReader); ok {
		return store.Pump(c, body, body.N)
	}
	return io.Copy(struct{ io.Writer }{c}, r)
}
