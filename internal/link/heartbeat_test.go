package link

import (
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harrier-sched/harrier/internal/wire"
)

func TestHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := net.Pipe()
		near, far := New(a), New(b)
		var quiet []bool
		watch := Watch{Timeout: 6 * beat, OnQuiet: func(q bool) { quiet = append(quiet, q) }}
		stopNear, stopFar := near.startBeating(watch), far.startBeating(Watch{})
		nearEnd, farEnd := listen(near, Watch{}), listen(far, Watch{})

		time.Sleep(time.Hour + beat/2)
		stopFar()
		time.Sleep(4 * beat)
		far.Post(&wire.Credit{})
		silentSince := time.Now()

		_, err := nearEnd()
		silence := time.Since(silentSince)
		stopNear()
		_, _ = farEnd()
		if !strings.Contains(err.Error(), "no heartbeat") || silence < 6*beat || silence > 7*beat {
			t.Errorf("after %v of silence: %v", silence, err)
		}
		if !slices.Equal(quiet, []bool{true, false, true}) {
			t.Errorf("told of quiet: %v", quiet)
		}
	})
}

// The writer's goroutine sends them, as under TLS.
func TestAnIdleLinkSkipsNoBeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := net.Pipe()
		l := New(a)
		stop := l.startBeating(Watch{})
		time.AfterFunc(10*beat+beat/2+1, func() { l.Abort(net.ErrClosed) })
		heard, _ := io.ReadAll(b)
		stop()
		if beats := len(heard) / len(wire.AppendHeartbeat(nil, false)); beats < 10 || beats > 11 { // by its phase
			t.Errorf("%d heartbeats in 10 beats", beats)
		}
	})
}

type countedConn struct {
	net.Conn
	writes atomic.Int64
}

func (c *countedConn) Write(b []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(b)
}

func TestRest(t *testing.T) {
	const timeout = 6 * beat
	for name, c := range map[string]struct {
		mayRest          bool
		sentTo           bool // just after it froze
		writes           int64
		soonest, longest time.Duration
	}{
		"a peer with tasks never rests":            {false, false, 1000, timeout - beat, timeout + beat},
		"an idle one is missed after its rest":     {true, false, 1000 / restBeats, timeout - beat, timeout + (2*restBeats+1)*beat},
		"or as soon as ever, once it is addressed": {true, true, 1000 / restBeats, timeout - 2*beat, timeout + beat},
	} {
		t.Run(name, func(t *testing.T) {
			for _, frozenAt := range []int{0, 1, restBeats / 2, restBeats - 1} {
				synctest.Test(t, func(t *testing.T) {
					a, b := net.Pipe()
					counted := &countedConn{Conn: b}
					near, far := New(a), New(counted)
					var quiet atomic.Bool
					stopNear := near.startBeating(Watch{Timeout: timeout, OnQuiet: func(bool) { quiet.Store(true) }, MayRest: func() bool { return true }})
					stopFar := far.startBeating(Watch{Timeout: timeout, MayRest: func() bool { return c.mayRest }})
					nearEnd, farEnd := listen(near, Watch{}), listen(far, Watch{})

					// A message at each point of a rest is answered by heartbeats in time.
					for beats := range restBeats + 2 {
						time.Sleep(time.Duration(calmBeats+beats) * beat)
						near.Post(&wire.Credit{})
					}
					time.Sleep(2 * calmBeats * beat)
					before := counted.writes.Load()
					time.Sleep(1000 * beat)
					if writes := counted.writes.Load() - before; writes != c.writes || quiet.Load() {
						t.Errorf("%d heartbeats in 1000 beats, want %d; taken for quiet: %v", writes, c.writes, quiet.Load())
					}

					time.Sleep(time.Duration(frozenAt) * beat)
					stopFar()
					if synctest.Wait(); c.sentTo {
						go func() {
							for range 100 { // however often
								near.Post(&wire.Credit{})
								time.Sleep(beat / 10)
							}
						}()
					}
					defer time.Sleep(10 * beat)
					frozen := time.Now()
					_, err := nearEnd()
					if silence := time.Since(frozen); !errors.Is(err, ErrSilent) || silence < c.soonest || silence > c.longest {
						t.Errorf("after %v of silence: %v", silence, err)
					}
					stopNear()
					_, _ = farEnd()
				})
			}
		})
	}
}

func TestAHeartbeatThatWaitsToBeReadIsNotMissed(t *testing.T) {
	a, b := socketPair(t)
	defer b.Close()
	near := New(a)
	p := pulse{link: near, watch: Watch{Timeout: 6 * beat}}
	if _, err := b.Write(wire.AppendHeartbeat(nil, false)); err != nil {
		t.Fatal(err)
	}
	for !near.unread() {
		runtime.Gosched()
	}
	for range 20 { // the reader never gets the CPU
		p.beat()
	}
	if _, err := near.read(); err != nil {
		t.Fatal(err)
	}
	for range 7 {
		p.beat()
	}
	if _, err := listen(near, Watch{})(); !errors.Is(err, ErrSilent) {
		t.Errorf("once nothing waits: %v", err)
	}
}
