package worker

import (
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/proc"
)

// The first in line tries again whenever an attempt ends, and also after these pauses, since
// others than this worker may make room.
var retryPauses = backoff.Doubling{First: 10 * time.Millisecond, Longest: time.Second}

const shortageWarningGap = time.Minute

// line is the attempts that have a slot, but wait because the worker is short of descriptors,
// processes or memory. That is no fault of theirs, so their timeouts wait too.
type line struct {
	node   *daemon.Node
	reason atomic.Pointer[proc.Shortage] // nil while nobody waits
	turn   chan struct{}                 // full while somebody is first
	room   chan struct{}                 // an attempt has ended since the first last looked

	// These need the lock.
	length      int
	nextWarning proto.Time
}

func newLine(node *daemon.Node) *line {
	return &line{node: node, turn: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

// noteShortage needs the lock.
func (l *line) noteShortage(now proto.Time, shortage error) {
	reason, _ := errors.AsType[*proc.Shortage](shortage)
	l.reason.Store(reason)
	if now >= l.nextWarning {
		l.nextWarning = now + shortageWarningGap
		l.node.Log.Warn("tasks wait their turn", zap.Error(reason))
	}
}

// lengthen and shorten need the lock.
func (l *line) lengthen() { l.length++ }

func (l *line) shorten() {
	l.length--
	if l.length == 0 {
		l.reason.Store(nil)
	}
}

// noteRoom needs the lock.
func (l *line) noteRoom() {
	if l.length > 0 {
		select {
		case l.room <- struct{}{}:
		default:
		}
	}
}

// runInTurn runs an attempt that has met a shortage, once that has passed. It also returns when it began.
func (r *runner) runInTurn(t work, shortage error) (proto.Outcome, proto.Time) {
	p := &place{line: r.line, work: t, pause: retryPauses.First}
	p.join(shortage)
	defer p.leave()
	// A command that comes to the front may find room at once. A function has just tried.
	for mustWait := t.Task.Command == nil; ; mustWait = true {
		mayTry := p.awaitTurn()
		if mayTry && mustWait {
			mayTry = p.awaitRoom()
		}
		if !mayTry {
			return failure(job.FaultStart, "it was stopped while it waited: "+shortage.Error()), r.node.Clock()
		}
		var outcome proto.Outcome
		var began proto.Time
		r.node.Step(func(now proto.Time) {
			began = now
			r.core.StartClock(now, t.Attempt)
		})
		if t.Task.Command != nil {
			outcome, shortage = r.runCommand(t, func(int) { p.leave() })
		} else {
			p.leave() // nothing tells when a function has got what it needs
			outcome, shortage = r.run(t)
		}
		if shortage == nil {
			return outcome, began
		}
		p.join(shortage)
	}
}

// place is an attempt's place in the line.
type place struct {
	line  *line
	work  work
	stage stage
	pause time.Duration
}

// stage is where a place stands: join takes it from outside to queued, awaitTurn on to first, and leave back.
type stage uint8

const (
	outside stage = iota
	queued
	first
)

// join stops the attempt's clock, and keeps its place if it has one.
func (p *place) join(shortage error) {
	p.line.node.Step(func(now proto.Time) {
		p.work.StopClock()
		if p.stage == outside {
			p.stage = queued
			p.line.lengthen()
		}
		p.line.noteShortage(now, shortage)
	})
}

// leave does nothing for a place that is outside already.
func (p *place) leave() {
	if p.stage == outside {
		return
	}
	p.line.node.Step(func(proto.Time) { p.line.shorten() })
	if p.stage == first {
		<-p.line.turn
	}
	p.stage = outside
}

// awaitTurn and awaitRoom fail if the attempt is stopped.
func (p *place) awaitTurn() bool {
	if p.stage != first {
		select {
		case p.line.turn <- struct{}{}:
			p.stage = first
		case <-p.work.ctx.Done():
		}
	}
	return p.stage == first
}

func (p *place) awaitRoom() bool {
	select {
	case <-p.line.room:
	case <-time.After(p.pause):
		p.pause = retryPauses.After(p.pause)
	case <-p.work.ctx.Done():
		return false
	}
	return true
}
