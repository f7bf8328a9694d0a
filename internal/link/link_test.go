package link

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/socket"
	"github.com/harrier-sched/harrier/internal/wire"
)

func socketPair(t *testing.T) (net.Conn, net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	far, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return socket.Wrap(near), socket.Wrap(far)
}

// listen serves a link, and returns a function that waits for all that it received.
func listen(l *Link, watch Watch) func() ([]wire.Message, error) {
	var got []wire.Message
	ended := make(chan error, 1)
	go func() { ended <- l.Serve(watch, func(batch []wire.Message) { got = append(got, batch...) }) }()
	return func() ([]wire.Message, error) {
		err := <-ended
		return got, err
	}
}

func TestSendersNeverWaitAndKeepTheirOrder(t *testing.T) {
	const senders, each = 4, 500
	a, b := socketPair(t)
	near := New(a)
	nearEnd := listen(near, Watch{})
	// Nobody reads yet, and this is more than a socket holds.
	var sending sync.WaitGroup
	for sender := range uint64(senders) {
		sending.Go(func() {
			for n := range each {
				near.Post(&wire.Chunk{Ref: wire.Ref(sender), Attempt: proto.AttemptID{Index: n}, Data: make([]byte, n*20)})
			}
		})
	}
	sending.Wait()

	far := New(b)
	var next [senders]int
	left := senders * each
	err := far.Serve(Watch{}, func(batch []wire.Message) {
		for _, m := range batch {
			r := m.(*wire.Chunk)
			if r.Attempt.Index != next[r.Ref] || len(r.Data) != r.Attempt.Index*20 {
				t.Errorf("sender %d: message %d of %d bytes came in place of %d", r.Ref, r.Attempt.Index, len(r.Data), next[r.Ref])
			}
			next[r.Ref]++
		}
		left -= len(batch)
		if left == 0 {
			near.Close()
		}
	})
	if _, nearErr := nearEnd(); left != 0 || !errors.Is(err, io.EOF) || !errors.Is(nearErr, net.ErrClosed) {
		t.Errorf("%d messages are missing; the ends closed with %v and %v", left, nearErr, err)
	}
}

func TestControlGoesAheadOfBulkAndCloseSendsBoth(t *testing.T) {
	a, b := net.Pipe()
	near := New(a)
	nearEnd, farEnd := listen(near, Watch{}), listen(New(b), Watch{})
	sendBulk(near, &wire.Chunk{Ref: 1})
	sendBulk(near, &wire.Chunk{Ref: 2})
	near.Send(&wire.Credit{})
	near.Close()
	_, _ = nearEnd()
	got, _ := farEnd()
	if len(got) != 3 {
		t.Fatalf("got %d messages", len(got))
	}
	if _, first := got[0].(*wire.Credit); !first || got[1].(*wire.Chunk).Ref != 1 {
		t.Errorf("the order was %T, %+v, %+v", got[0], got[1], got[2])
	}
}

func TestGarbageClosesTheLinkAfterWhatCameBeforeIt(t *testing.T) {
	a, b := socketPair(t)
	defer a.Close()
	good, _ := wire.Append(nil, &wire.Credit{Ref: 1})
	if _, err := a.Write(append(good, "garbage"...)); err != nil {
		t.Fatal(err)
	}
	if got, err := listen(New(b), Watch{})(); len(got) != 1 || !strings.Contains(err.Error(), "garbage") {
		t.Errorf("got %d messages, and %v", len(got), err)
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	a, b := socketPair(t)
	defer a.Close()
	defer b.Close()
	New(a).Post(&wire.Hello{Version: wire.Version + 1})
	if _, err := New(b).ReadHello(); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func sendBulk(l *Link, m wire.Message) {
	frame, _ := wire.Append(nil, m)
	l.SendFrame(frame)
}
