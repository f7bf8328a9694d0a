package link

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/wire"
)

// secured shakes hands over a pair of connections.
func secured(t *testing.T, a, b net.Conn) (net.Conn, net.Conn) {
	t.Helper()
	dir := t.TempDir()
	initErr := certs.Init(dir, nil)
	config, err := certs.LoadMember(dir)
	if err := errors.Join(initErr, err); err != nil {
		t.Fatal(err)
	}
	config.SessionTicketsDisabled = true // a pipe has no room for one
	far, shaken := certs.Server(b, config), make(chan error)
	go func() { shaken <- far.Handshake() }()
	near, err := certs.Client(a, config, "localhost:1")
	if err := errors.Join(err, <-shaken); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = a.Close(), b.Close() })
	return near, far
}

func TestCloseUnderTLSDeliversEverything(t *testing.T) {
	a, b := socketPair(t)
	a, b = secured(t, a, b)
	near := New(a)
	nearEnd, farEnd := listen(near, Watch{}), listen(New(b), Watch{})
	for range 20 {
		near.Post(&wire.Results{Data: make([]byte, 20_000)})
	}
	near.Close()
	got, farErr := farEnd()
	if _, nearErr := nearEnd(); len(got) != 20 || !errors.Is(farErr, io.EOF) || !errors.Is(nearErr, net.ErrClosed) {
		t.Errorf("%d messages came; the ends closed with %v and %v", len(got), nearErr, farErr)
	}
}

// A pipe that nobody reads is a socket that is full. Time passes here only if a call waits.
func TestNothingWaitsForATLSPeerThatDoesNotRead(t *testing.T) {
	for name, c := range map[string]struct {
		act   func(*Link)
		serve time.Duration
	}{
		"abort":            {func(l *Link) { l.Abort(io.ErrNoProgress) }, 0},
		"close":            {(*Link).Close, closeGrace},
		"send, then abort": {func(l *Link) { l.Post(&wire.Credit{}); synctest.Wait(); l.Abort(io.ErrNoProgress) }, 0},
		"send, then close": {func(l *Link) { l.Post(&wire.Credit{}); synctest.Wait(); l.Close() }, closeGrace},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := net.Pipe()
			a, _ = secured(t, a, b)
			l, start := New(a), time.Now()
			end := listen(l, Watch{})
			c.act(l)
			acted := time.Since(start)
			_, _ = end()
			if acted > 0 || time.Since(start) > c.serve {
				t.Errorf("%s: the calls took %v, and the link ended after %v", name, acted, time.Since(start))
			}
		})
	}
}

func TestHeartbeatsRunUnderTLS(t *testing.T) {
	a, b := socketPair(t)
	a, b = secured(t, a, b)
	_ = a.SetDeadline(time.Now().Add(time.Minute)) // turns a hang into a failure
	_, err := listen(New(a), Watch{Timeout: 2 * beat})()
	heard, _ := io.ReadAll(b)
	if !strings.Contains(err.Error(), "no heartbeat") || len(heard) == 0 {
		t.Errorf("the silent peer heard %d bytes, and the link ended with %v", len(heard), err)
	}
}
