package socket

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func pair(t *testing.T) (near, far *Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = dialled.Close(), accepted.Close() })
	return Wrap(dialled).(*Conn), Wrap(accepted).(*Conn)
}

func TestWhatAnOfferLeavesGoesFirst(t *testing.T) {
	near, far := pair(t)
	var sent []byte
	for round, gone := 0, true; gone; round++ { // nobody reads, so the socket fills
		piece := bytes.Repeat([]byte{byte(round)}, 100_000)
		var err error
		if gone, err = near.Offer(near, piece); err != nil || round > 10_000 {
			t.Fatalf("offer %d: %v", round, err)
		}
		sent = append(sent, piece...)
		clear(piece)
	}
	last := bytes.Repeat([]byte("last"), 1<<20)
	written := make(chan error)
	go func() {
		_, err := near.Write(last)
		written <- errors.Join(err, near.CloseWrite())
	}()
	got, err := io.ReadAll(far)
	if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, append(sent, last...)) {
		t.Errorf("%d bytes came of %d, or in another order: %v", len(got), len(sent)+len(last), err)
	}
}

func TestErrorsAreThoseOfAnyConnection(t *testing.T) {
	near, far := pair(t)
	into := make([]byte, 1)
	_ = near.SetReadDeadline(time.Unix(1, 0))
	if _, err := near.Read(into); !errors.Is(err, os.ErrDeadlineExceeded) || !os.IsTimeout(err) {
		t.Errorf("past the deadline: %v", err)
	}
	_ = near.SetReadDeadline(time.Time{})
	_, _ = far.SetLinger(0), far.Close()
	if _, err := near.Read(into); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("reading after a reset: %v", err)
	}
	if _, err := near.Write(into); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("writing after a reset: %v", err)
	}
	if _, err := far.Read(into); !errors.Is(err, net.ErrClosed) {
		t.Errorf("reading after Close: %v", err)
	}
}
