package proc

import (
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
)

// Priority is the CPU priority of a piece of work. It starts as normal, and can only be lowered.
type Priority struct {
	watcher atomic.Pointer[func()] // lowered from Lower on
}

var lowered = new(func())

// Lower does not wait, and may come before the work has begun or after it has ended.
func (p *Priority) Lower() {
	if f := p.watcher.Swap(lowered); f != nil && f != lowered {
		go (*f)()
	}
}

// Watch has f called, on a goroutine of its own, once the priority is lowered. There is one watcher
// at a time. A nil Priority is never lowered.
func (p *Priority) Watch(f func()) {
	if p == nil {
		return
	}
	if waiting := p.watcher.CompareAndSwap(nil, &f); !waiting {
		go f()
	}
}

// Unwatch ends a Watch, and reports whether that came too late to prevent the call.
func (p *Priority) Unwatch() (called bool) {
	if p == nil {
		return false
	}
	f := p.watcher.Load()
	return f == lowered || !p.watcher.CompareAndSwap(f, nil)
}

// New threads and children inherit a low priority, but one may be born during a pass, or start a
// session later. Nothing tells of that, so the passes are repeated, ever more rarely.
var lowerPauses = backoff.Doubling{First: 4 * time.Millisecond, Longest: time.Second}

// follow keeps the task's processes at the lowest priority once p is lowered. The shepherd is left
// as it is, and no pass outlasts stop, so the shepherd's next command is not affected.
func (t *task) follow(p *Priority) (stop func()) {
	over := make(chan struct{})
	p.Watch(func() {
		for pause := lowerPauses.First; ; pause = lowerPauses.After(pause) {
			if retry := t.lower(); retry > 0 {
				pause = min(pause, retry)
			}
			select {
			case <-over:
				return
			case <-time.After(pause):
			}
		}
	})
	return func() {
		if began := p.Unwatch(); began {
			over <- struct{}{}
		}
	}
}
