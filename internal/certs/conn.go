package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
)

// Client shakes hands with the daemon at addr, whose certificate must come from the CA and bear
// MemberName or the host that was dialled. That is config.ServerName, if the caller has resolved it.
// A refusal that will not pass is a *job.Error.
func Client(socket net.Conn, config *tls.Config, addr string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(addr) // it has been dialled
	config = config.Clone()
	config.ServerName = cmp.Or(config.ServerName, host)
	config.InsecureSkipVerify = true // the built-in check knows one name only; this one replaces it
	config.VerifyConnection = func(state tls.ConnectionState) error {
		what := "the certificate of " + addr
		if err := verifyChain(what, state.PeerCertificates, config.RootCAs); err != nil {
			return err
		}
		return verifyName(what, state.PeerCertificates[0], config.ServerName, "reach it by one of its names")
	}
	conn := tls.Client(socket, config)
	err := conn.Handshake()
	plain, isPlain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case err == nil:
		return conn, nil
	case isPlain && bytes.HasPrefix(plain.RecordHeader[:], []byte("HTTP/")):
		return nil, invalid("%s does not use TLS; start it with --tls-dir too, or leave --tls-dir out here", addr)
	}
	return nil, fmt.Errorf("no TLS connection to %s: %w", addr, err)
}

// Accepted is the daemon's end of a TLS connection.
type Accepted struct {
	*tls.Conn
	ahead []byte
}

// Server wraps a socket, and leaves the handshake to the caller.
func Server(socket net.Conn, config *tls.Config) *Accepted {
	return &Accepted{Conn: tls.Server(socket, config)}
}

// AwaitData waits until Read has something to give, and takes nothing from it. Peeking at the
// socket cannot do that: a peer's farewell looks like any other record.
func (c *Accepted) AwaitData() error {
	if len(c.ahead) > 0 {
		return nil
	}
	next := make([]byte, 1)
	n, err := c.Conn.Read(next)
	c.ahead = next[:n]
	return err
}

func (c *Accepted) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

// Socket is the connection under any TLS. Closing it never blocks, whereas closing a TLS
// connection waits up to five seconds for a peer that does not read.
func Socket(conn net.Conn) net.Conn {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return secure.NetConn()
	}
	return conn
}
