package httpapi

import (
	"context"
	"net"
	"testing"
	"time"
)

func TestEachOfOverlappingRequestsIsWatched(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	l := &lookout{delay: time.Millisecond}
	for range 3 { // the timer lapses in between
		var left []context.Context
		for i := range 20 {
			far := must(net.Dial("tcp", listener.Addr().String()))
			near := must(listener.Accept())
			defer near.Close()
			_ = near.SetReadDeadline(time.Now()) // that of the request must not end the watch
			present, stop := l.untilHangUp(near)
			if far.Close(); i%2 == 0 {
				stop()
				continue
			}
			defer stop()
			left = append(left, present)
		}
		for _, present := range left {
			select {
			case <-present.Done():
			case <-time.After(time.Minute):
				t.Fatal("a hang-up went unnoticed")
			}
		}
	}
}
