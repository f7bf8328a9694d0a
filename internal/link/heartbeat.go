package link

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/socket"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	beat       = 400 * time.Millisecond
	quietBeats = int(session.QuietAfter / beat)
	// An end may rest once no message has passed for calmBeats. It then speaks once in restBeats.
	// In a large cluster most links carry a task now and then, and each beat after it adds to that task's cost.
	calmBeats = 1
	restBeats = 50
	// So many links beat together. Waking the process costs more than a beat does, but one burst
	// for thousands of links would hold up tasks.
	linksInStep = 64
)

// ErrSilent is why a link was closed whose peer was silent for its timeout.
var ErrSilent = errors.New("no heartbeat")

// Watch says what to do about a peer that has gone silent. The zero value does nothing.
type Watch struct {
	// Timeout is the silence after which the link is closed. That of a peer at rest counts from
	// when it is sent a message, or else from up to two rests after its last heartbeat.
	Timeout time.Duration
	// OnQuiet is told when the peer has missed a few beats, and when it speaks again.
	OnQuiet func(quiet bool)
	// MayRest reports that the peer loses nothing by learning late of this end's death.
	MayRest func() bool
}

// signs is how a link's reader and senders tell its heartbeat of life, without a lock.
type signs struct {
	heard    atomic.Uint32 // heardBeat and heardMessage, since the last beat
	handling atomic.Bool   // the reader is busy with messages, and cannot hear
	dozing   atomic.Bool   // the heartbeat sleeps through several beats
	timer    *time.Timer   // rings for the next beat
	phase    time.Duration // of this link's beats
}

// pulse is what a link's heartbeat remembers. It counts beats and reads no clock, so that time in
// which this process could not run is not held against the peer.
type pulse struct {
	link   *Link
	watch  Watch
	calm   int // beats with no message either way
	skip   int // beats until this end's rest is over
	dozed  int // beats that the timer was set to leave out
	silent int // beats since the peer was due; negative during its rest
}

var (
	linksBeating atomic.Uint64
	firstPhase   = rand.N(beat) // or every worker would beat at once
)

// startBeating uses a timer and no goroutine, so that a message which ends a doze wakes no thread.
func (l *Link) startBeating(watch Watch) (stop func()) {
	const stride = beat * 382 / 1000 // the golden section spreads any number of groups evenly
	var mu sync.Mutex
	p, s, stopped := pulse{link: l, watch: watch}, &l.signs, false
	mu.Lock()
	defer mu.Unlock()
	s.phase = firstPhase + time.Duration(linksBeating.Add(1)/linksInStep)*stride%beat
	s.timer = time.AfterFunc(s.untilBeat(), func() {
		mu.Lock()
		defer mu.Unlock()
		if stopped {
			return
		}
		if undisturbed := s.dozing.Swap(false); undisturbed {
			p.skip, p.silent = p.skip-p.dozed, p.silent+p.dozed
		}
		p.beat()
		p.setTimer()
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		s.dozing.Store(false)
		s.timer.Stop()
	}
}

// untilBeat is at least half a beat. A late beat is not followed by an early one, which would count the same silence twice.
func (s *signs) untilBeat() time.Duration {
	soonest := time.Duration(time.Now().UnixNano()) + s.phase + beat/2
	return beat/2 + beat - soonest%beat
}

const (
	heardBeat = 1 << iota
	heardMessage
)

// hear notes a frame, of which only the start may have come.
func (l *Link) hear(frame []byte) {
	heartbeat, rests := wire.Heartbeat(frame)
	if !heartbeat {
		l.signs.heard.Or(heardMessage)
		l.signs.stir()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.signs.heard.Or(heardBeat)
	l.excused = rests
}

// noteSent is called under the lock, for each message.
func (l *Link) noteSent() {
	l.sent, l.excused = true, false
	l.signs.stir()
}

// stir ends a doze.
func (s *signs) stir() {
	if s.dozing.Load() && s.dozing.Swap(false) {
		s.timer.Reset(s.untilBeat())
	}
}

// setTimer leaves out the beats for which both ends rest. A message ends that doze.
func (p *pulse) setTimer() {
	s := &p.link.signs
	p.dozed = max(min(p.skip, -p.silent)-1, 0)
	s.timer.Reset(s.untilBeat() + time.Duration(p.dozed)*beat)
	if p.dozed == 0 {
		return
	}
	s.dozing.Store(true) // after the timer is set, and before the look at what has passed since the beat
	p.link.mu.Lock()
	defer p.link.mu.Unlock()
	if p.link.sent || s.heard.Load()&heardMessage != 0 {
		s.stir()
	}
}

func (p *pulse) beat() {
	p.link.mu.Lock()
	sent, excused, heard := p.link.sent || p.link.writing, p.link.excused, p.link.signs.heard.Swap(0)
	p.link.sent, p.link.excused = false, false
	p.link.mu.Unlock()
	if p.link.signs.handling.Load() {
		heard |= heardMessage
	}
	p.calm++
	if sent || heard&heardMessage != 0 {
		p.calm, p.skip, p.silent = 0, 0, max(p.silent, 0)
	}
	p.skip = max(p.skip-1, 0)
	if p.skip == 0 && !sent {
		p.speak()
	}
	p.link.Flush()
	p.judge(heard != 0, excused)
}

func (p *pulse) speak() {
	rest := p.calm >= calmBeats && p.watch.MayRest != nil && p.watch.MayRest()
	if rest {
		p.skip = restBeats
	}
	p.link.mu.Lock()
	defer p.link.mu.Unlock()
	if !p.link.closing {
		p.link.pending = wire.AppendHeartbeat(p.link.pending, rest)
	}
}

// unread reports that the peer has spoken, and that this end's reader still waits for the CPU.
func (l *Link) unread() bool {
	s, networked := l.socket.(*socket.Conn)
	return networked && s.Unread()
}

func (p *pulse) judge(heard, excused bool) {
	wasQuiet := p.silent >= quietBeats
	switch {
	case excused:
		p.silent = -restBeats
	case heard, p.silent+1 >= quietBeats && p.link.unread():
		p.silent = 0
	default:
		p.silent++
	}
	if quiet := p.silent >= quietBeats; quiet != wasQuiet && p.watch.OnQuiet != nil {
		p.watch.OnQuiet(quiet)
	}
	if p.watch.Timeout > 0 && time.Duration(p.silent)*beat >= p.watch.Timeout {
		p.link.Abort(fmt.Errorf("%w for %v", ErrSilent, p.watch.Timeout))
	}
}
