package link

import (
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harrier-sched/harrier/internal/wire"
)

func TestAStuckErrandHoldsUpTheLinkOnlyForAMoment(t *testing.T) {
	for name, stick := range map[string]func(chan struct{}){
		"it blocks":             func(release chan struct{}) { <-release },
		"it ends its goroutine": func(chan struct{}) { runtime.Goexit() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a, b := net.Pipe()
				near, far := New(a), New(b)
				farEnd, release, start := listen(far, Watch{}), make(chan struct{}), time.Now()
				defer close(release)
				var mu sync.Mutex
				var ran []time.Duration
				note := func() {
					mu.Lock()
					defer mu.Unlock()
					ran = append(ran, time.Since(start))
				}
				go func() {
					far.Post(&wire.Credit{})
					synctest.Wait()
					far.Post(&wire.Credit{})
					time.Sleep(10 * errandTimeout)
					far.Close()
				}()
				err := near.ServeErrands(Watch{}, func([]wire.Message) {
					near.Errand(note)
					near.Errand(func() { stick(release) })
					near.Errand(note)
				})
				_, _ = farEnd()
				mu.Lock()
				defer mu.Unlock()
				if want := []time.Duration{0, errandTimeout, errandTimeout, 2 * errandTimeout}; !slices.Equal(ran, want) || !errors.Is(err, io.EOF) {
					t.Errorf("the other errands ran at %v, want %v; the link ended with %v", ran, want, err)
				}
			})
		})
	}
}

func TestTheErrandsOfAHandlerThatPanicsAreRun(t *testing.T) {
	a, b := socketPair(t)
	near, far := New(a), New(b)
	defer far.Abort(net.ErrClosed)
	far.Post(&wire.Credit{})
	ran := make(chan struct{})
	err := near.ServeErrands(Watch{}, func([]wire.Message) {
		near.Errand(func() { close(ran) })
		panic("boom")
	})
	if <-ran; !strings.Contains(err.Error(), "boom") {
		t.Errorf("the link ended with %v", err)
	}
}
