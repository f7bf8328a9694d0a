package link

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"testing"

	"github.com/harrier-sched/harrier/internal/socket"
	"github.com/harrier-sched/harrier/internal/wire"
)

func TestAFrameCostsWhatHasComeAndEachPieceIsHeard(t *testing.T) {
	a, b := net.Pipe()
	l := New(b)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	end := listen(l, Watch{})
	// A write to a pipe returns once it is read, so by the last one the others have been dealt with.
	for _, piece := range [][]byte{binary.BigEndian.AppendUint32(nil, wire.MaxFrame), {1, 2, 3}, {4}} {
		if _, err := a.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > wire.MaxFrame/16 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
	if l.signs.heard.Load()&heardMessage == 0 {
		t.Error("the start of a frame was taken for silence")
	}
	a.Close()
	if got, _ := end(); len(got) != 0 {
		t.Errorf("half a frame became %v", got)
	}
}

func TestAwaitDeliveryReturnsOnlyWhenThePeerHasEverything(t *testing.T) {
	a, b := socketPair(t)
	defer b.Close()
	near := New(a)
	data := bytes.Repeat([]byte("0123456789"), 2<<20) // more than the sockets hold
	near.Send(&wire.Chunk{Data: data})
	go func() {
		near.AwaitDelivery(t.Context())
		_ = a.(*socket.Conn).SetLinger(0) // so that the kernel drops what it still has
		near.Abort(io.EOF)
	}()
	if got, _ := listen(New(b), Watch{})(); len(got) != 1 || !bytes.Equal(got[0].(*wire.Chunk).Data, data) {
		t.Errorf("got %d messages, or other bytes", len(got))
	}
}
