package daemon

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/socket"
)

// Once the daemon stops, a request may wait for its answer for HTTPWait, and is cut off after
// httpGrace. The gap lets a busy machine say why there is no answer.
const (
	HTTPWait  = 250 * time.Millisecond
	httpGrace = 1500 * time.Millisecond
)

// port accepts a server's connections. The server's own loop leaves a goroutine asleep for ten
// seconds after it has shut down, which a program that embeds a daemon would see as a leak.
type port struct {
	listener net.Listener
	serving  sync.WaitGroup

	mu     sync.Mutex
	active map[net.Conn]bool // whether each is in a request
	closed bool
}

func servePort(listener net.Listener, secure *tls.Config, log *zap.Logger, server *fasthttp.Server) *port {
	p := &port{listener: listener, active: map[net.Conn]bool{}}
	server.ConnState = p.track
	p.serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				log.Warn("cannot accept a connection", zap.Error(err))
				time.Sleep(100 * time.Millisecond) // as when out of descriptors
				continue
			}
			conn = socket.Wrap(conn)
			if secure != nil {
				conn = certs.Server(conn, secure)
			}
			p.track(conn, fasthttp.StateNew)
			p.serving.Go(func() {
				if err := shakeHands(conn, log); err == nil {
					_ = server.ServeConn(conn) // the caller has been told what was wrong, or has gone
				} else {
					_ = certs.Socket(conn).Close()
				}
				p.track(conn, fasthttp.StateClosed)
			})
		}
	})
	return p
}

func (p *port) track(conn net.Conn, state fasthttp.ConnState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case state == fasthttp.StateClosed, state == fasthttp.StateHijacked:
		delete(p.active, conn)
	case p.closed:
		_ = certs.Socket(conn).Close()
	default:
		p.active[conn] = state == fasthttp.StateActive
	}
}

func (p *port) close() {
	_ = p.listener.Close()
	p.hangUp(false)
	defer time.AfterFunc(httpGrace, func() { p.hangUp(true) }).Stop()
	done := make(chan struct{})
	go func() {
		p.serving.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(httpGrace + 2*HTTPWait): // closing the links ends a handler that is left
	}
}

func (p *port) hangUp(all bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for conn, active := range p.active {
		if all || !active {
			_ = certs.Socket(conn).Close()
		}
	}
}
