package link

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/harrier-sched/harrier/internal/wire"
)

func memoryPair() (near, far *Link) {
	a, b := Pipe()
	return New(a), New(b)
}

func TestMemoryLinkKeepsOrderWhileHandlersAnswer(t *testing.T) {
	const senders, each = 4, 500
	near, far := memoryPair()
	var running sync.WaitGroup
	for sender := range uint64(senders) { // some of these come before the links are served
		running.Go(func() {
			for n := range each {
				near.Post(&wire.Credit{Ref: wire.Ref(sender), Bytes: n})
			}
		})
	}
	running.Go(func() {
		_ = far.Serve(Watch{}, func(batch []wire.Message) {
			for _, m := range batch {
				far.Post(m)
			}
		})
	})
	var next [senders]int
	left := senders * each
	err := near.Serve(Watch{}, func(batch []wire.Message) {
		for _, m := range batch {
			echo := m.(*wire.Credit)
			if echo.Bytes != next[echo.Ref] {
				t.Errorf("sender %d: message %d came in place of %d", echo.Ref, echo.Bytes, next[echo.Ref])
			}
			next[echo.Ref]++
			left--
			if left == 0 {
				near.Close()
			}
		}
	})
	if running.Wait(); left != 0 || !errors.Is(err, net.ErrClosed) {
		t.Errorf("it ended with %d to come: %v", left, err)
	}
}

func TestMemoryLinkRunsTheHandlerInPostButNotForBulkOrClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := memoryPair()
		nearEnd, handled, farEnd := listen(near, Watch{}), make(chan wire.Message, 1), make(chan error)
		go func() { farEnd <- far.Serve(Watch{}, func(batch []wire.Message) { handled <- batch[0] }) }()
		synctest.Wait()
		if near.Post(&wire.Credit{}); len(handled) != 1 {
			t.Fatal("Post returned before the handler had run")
		}
		// The handler now blocks, so these return only if it runs elsewhere.
		sendBulk(near, &wire.Chunk{Data: []byte("bulk")})
		near.Flush()
		synctest.Wait()
		near.Send(&wire.Credit{Bytes: 7})
		near.Close()
		<-handled
		if chunk, last := (<-handled).(*wire.Chunk), (<-handled).(*wire.Credit); string(chunk.Data) != "bulk" || last.Bytes != 7 {
			t.Errorf("got %+v and %+v", chunk, last)
		}
		_, nearErr := nearEnd()
		if farErr := <-farEnd; !errors.Is(nearErr, net.ErrClosed) || !errors.Is(farErr, io.EOF) {
			t.Errorf("the ends gave %v and %v", nearErr, farErr)
		}
	})
}

func TestPanicInAMemoryLinksHandlerEndsOnlyTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := memoryPair()
		nearEnd, farEnd := listen(near, Watch{}), make(chan error)
		go func() { farEnd <- far.Serve(Watch{}, func([]wire.Message) { panic("a bug") }) }()
		synctest.Wait()
		near.Post(&wire.Credit{})
		_, nearErr := nearEnd()
		if farErr := <-farEnd; !errors.Is(nearErr, io.EOF) || !strings.Contains(farErr.Error(), "a bug") {
			t.Errorf("the ends gave %v and %v", nearErr, farErr)
		}
	})
}
