package link

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/socket"
	"github.com/harrier-sched/harrier/internal/wire"
)

// The routes on which a link is opened, and a connection between the journal's peers.
const (
	Path        = "/v1/link"
	JournalPath = "/v1/link/journal"
)

// NeedsTLS is the Upgrade header with which a daemon that uses TLS refuses a plain request.
const NeedsTLS = "TLS/1.3"

const (
	protocol         = "harrier"
	handshakeTimeout = 5 * time.Second
)

// Credentials are what a caller needs to be let in.
type Credentials struct {
	Token string
	TLS   *tls.Config // nil for a plain connection
}

// Dial opens a link to a daemon and exchanges hellos. A refusal is a *job.Error.
func Dial(ctx context.Context, addr string, with Credentials, hello wire.Hello) (l *Link, answer *wire.Hello, err error) {
	_, err = connect(ctx, addr, Path, with, func(conn net.Conn) (err error) {
		l = New(conn)
		answer, err = l.Greet(hello)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return l, answer, nil
}

// DialJournal opens a bare connection to a peer of the journal.
func DialJournal(ctx context.Context, addr string, with Credentials) (net.Conn, error) {
	return connect(ctx, addr, JournalPath, with, func(net.Conn) error { return nil })
}

// connect upgrades a connection, and gives greet the rest of the handshake's time.
func connect(ctx context.Context, addr, path string, with Credentials, greet func(net.Conn) error) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dialled, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = dialled.Close() })
	conn := socket.Wrap(dialled)
	if with.TLS != nil {
		conn, err = certs.Client(conn, with.TLS, addr)
	}
	if err == nil {
		err = requestUpgrade(conn, addr, path, with.Token)
	}
	if err == nil {
		err = greet(conn)
	}
	inTime := stop()
	if !inTime {
		err = fmt.Errorf("%s did not answer: %w", addr, ctx.Err())
	}
	if err != nil {
		_ = dialled.Close()
		return nil, err
	}
	return conn, nil
}

func requestUpgrade(conn net.Conn, addr, path, token string) error {
	var request fasthttp.RequestHeader
	request.SetRequestURI(path)
	request.SetHost(addr)
	request.Set("Connection", "Upgrade")
	request.Set("Upgrade", protocol)
	request.Set("Authorization", "Bearer "+token)
	if _, err := request.WriteTo(conn); err != nil {
		return err
	}
	var response fasthttp.ResponseHeader
	// The dialling end speaks first after the answer, so this reader takes nothing else.
	if err := response.Read(bufio.NewReader(conn)); err != nil {
		return fmt.Errorf("%s is not the --listen address of a Harrier daemon: %w", addr, err)
	}
	if string(response.Peek(fasthttp.HeaderUpgrade)) == NeedsTLS {
		return job.Errorf(job.Invalid, "%s uses TLS; copy the cluster's TLS folder here, and name it with --tls-dir (TLSDir in Go)", addr)
	}
	switch status := response.StatusCode(); status {
	case fasthttp.StatusSwitchingProtocols:
		return nil
	case fasthttp.StatusUnauthorized:
		if access.IsTenants(token) {
			return job.Errorf(job.Unauthorized, "%s refused the token, which is a tenant's: it has been revoked, or is of another cluster, "+
				"or that daemon is a worker; ask the cluster's operator for another", addr)
		}
		return job.Errorf(job.Unauthorized, "%s refused the token; run `harrier token` on that host, "+
			"and put what it prints in HARRIER_TOKEN or in a file named by --token-file here", addr)
	default:
		return fmt.Errorf("%s answered with HTTP status %d, so it is not a Harrier daemon or not up yet", addr, status)
	}
}

// Gone reports whether an error of Dial proves that the wanted daemon is no more.
func Gone(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, job.NotFound)
}

// Upgrade answers an authorised request for one of the routes, and gives serve the connection until it returns.
func Upgrade(ctx *fasthttp.RequestCtx, serve func(net.Conn)) error {
	if string(ctx.Request.Header.Peek("Upgrade")) != protocol {
		return job.Errorf(job.Invalid, "%s is for daemons and the Go client; submit jobs at /v1/jobs", Path)
	}
	conn := ctx.Conn() // the peer waits for the answer, so the server has buffered nothing of it
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(func(net.Conn) {
		const answer = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + protocol + "\r\n\r\n"
		if _, err := conn.Write([]byte(answer)); err == nil {
			serve(conn)
		}
	})
	return nil
}

// Greet sends the dialling end's hello, and reads the answer.
func (l *Link) Greet(hello wire.Hello) (*wire.Hello, error) {
	l.SendHello(hello)
	answer, err := l.ReadHello()
	if err == nil && answer.Refusal != nil {
		return nil, answer.Refusal
	}
	return answer, err
}

// SendHello sends a hello in this protocol's version.
func (l *Link) SendHello(hello wire.Hello) {
	hello.Version = wire.Version
	l.Post(&hello)
}

// Refuse tells the dialling end why it is not wanted, and closes the link.
func (l *Link) Refuse(why *job.Error) {
	l.SendHello(wire.Hello{Refusal: why})
	l.Close()
	_ = l.Serve(Watch{}, func([]wire.Message) {}) // only to let the refusal arrive
}

// ReadHello reads the peer's first message.
func (l *Link) ReadHello() (*wire.Hello, error) {
	_ = l.conn.SetReadDeadline(time.Now().Add(handshakeTimeout)) // a closed link fails the read too
	m, err := l.read()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	if !l.closing {
		_ = l.conn.SetReadDeadline(time.Time{})
	}
	l.mu.Unlock()
	hello, ok := m.(*wire.Hello)
	switch {
	case !ok:
		return nil, errors.New("garbage on the link: it did not begin with a hello")
	case hello.Version != wire.Version:
		return nil, fmt.Errorf("the two ends speak protocol versions %d and %d; upgrade the older", hello.Version, wire.Version)
	}
	return hello, nil
}
