package node

import (
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/proc"
)

const (
	// The first in line tries again whenever an attempt ends, and also after these pauses, since
	// others than this worker may make room.
	firstRetryPause, lastRetryPause = 10 * time.Millisecond, time.Second
	shortageWarningGap              = time.Minute
)

// line is the attempts that have a slot, but wait because the worker is short of descriptors,
// processes or memory. That is no fault of theirs, so their timeouts wait too.
type line struct {
	reason atomic.Pointer[proc.Shortage] // nil while nobody waits
	turn   chan struct{}                 // full while somebody is first
	room   chan struct{}                 // an attempt has ended since the first last looked

	// Guarded by the worker's lock.
	length      int
	nextWarning proto.Time
}

func (l *line) init() { l.turn, l.room = make(chan struct{}, 1), make(chan struct{}, 1) }

// noteRoom needs the worker's lock.
func (l *line) noteRoom() {
	if l.length > 0 {
		select {
		case l.room <- struct{}{}:
		default:
		}
	}
}

// runInTurn runs an attempt that has met a shortage, once that has passed. It also returns when it began.
func (w *Worker) runInTurn(t work, shortage error) (proto.Outcome, proto.Time) {
	p := &place{worker: w, work: t, pause: firstRetryPause}
	p.join(shortage)
	defer p.leave()
	// A command that comes to the front may find room at once. A function has just tried.
	for try := t.Task.Command != nil; p.awaitTurn() && (try || p.awaitRoom()); try = false {
		var outcome proto.Outcome
		var began proto.Time
		w.step(func(now proto.Time) {
			began = now
			w.core.StartClock(now, t.Attempt)
		})
		if t.Task.Command != nil {
			outcome, shortage = w.runCommand(t, func(int) { p.leave() })
		} else {
			p.leave() // nothing tells when a function has got what it needs
			outcome, shortage = w.run(t)
		}
		if shortage == nil {
			return outcome, began
		}
		p.join(shortage)
	}
	return failure(job.FaultStart, "it was stopped while it waited: "+shortage.Error()), time.Since(w.epoch)
}

// place is one attempt's in the line.
type place struct {
	worker        *Worker
	work          work
	joined, first bool
	pause         time.Duration
}

// join stops the attempt's clock, and keeps its place if it has one.
func (p *place) join(shortage error) {
	w, l := p.worker, &p.worker.line
	reason, _ := errors.AsType[*proc.Shortage](shortage)
	w.step(func(now proto.Time) {
		p.work.StopClock()
		if !p.joined {
			p.joined = true
			l.length++
		}
		l.reason.Store(reason)
		if now >= l.nextWarning {
			l.nextWarning = now + shortageWarningGap
			w.log.Warn("tasks wait their turn", zap.Error(reason))
		}
	})
}

func (p *place) leave() {
	if !p.joined {
		return
	}
	l := &p.worker.line
	p.worker.step(func(proto.Time) {
		if l.length--; l.length == 0 {
			l.reason.Store(nil)
		}
	})
	if p.first {
		<-l.turn
	}
	p.joined, p.first = false, false
}

// awaitTurn and awaitRoom fail if the attempt is stopped.
func (p *place) awaitTurn() bool {
	if !p.first {
		select {
		case p.worker.line.turn <- struct{}{}:
			p.first = true
		case <-p.work.ctx.Done():
		}
	}
	return p.first
}

func (p *place) awaitRoom() bool {
	select {
	case <-p.worker.line.room:
	case <-time.After(p.pause):
		p.pause = min(2*p.pause, lastRetryPause)
	case <-p.work.ctx.Done():
		return false
	}
	return true
}
