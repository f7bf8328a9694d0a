package link

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/wire"
)

// errandTimeout is the longest that an errand keeps a link from being read. A busy link's timer
// rings once in this time, and each ring wakes a thread.
const errandTimeout = 8 * time.Millisecond

// errands is work that a link's reader does between two reads. Waking another thread for it would
// cost more than the work. The reader is a role: if one stays away, another goroutine takes it over.
type errands struct {
	// These belong to whoever has the role.
	waiting []func()
	done    int
	failure error

	outings atomic.Uint64 // odd while the reader is away
	watched atomic.Bool
	relief  *time.Timer
}

// Errand runs f after the handler, which alone may call this, and only under ServeErrands.
// It should take microseconds, but it may block, or end its goroutine.
func (l *Link) Errand(f func()) {
	if l.errands == nil {
		go f()
		return
	}
	l.errands.waiting = append(l.errands.waiting, f)
}

// ServeErrands is Serve for a handler that calls Errand. It does not wait for one that blocks.
func (l *Link) ServeErrands(watch Watch, handle func([]wire.Message)) error {
	if _, inMemory := l.conn.(*memory); inMemory {
		return l.Serve(watch, handle)
	}
	defer l.startBeating(watch)()
	e, ended := &errands{}, make(chan error, 1)
	read := func() {
		for {
			stillReader := e.run()
			if !stillReader {
				return
			}
			if e.failure != nil {
				ended <- e.failure
				return
			}
			e.failure = l.handleGuarded(handle)
		}
	}
	// Ringing early only replaces a reader that was about to return, which is cheaper than resetting.
	e.relief = time.AfterFunc(time.Hour, func() {
		e.watched.Store(false)
		outing := e.outings.Load()
		tookOver := outing%2 == 1 && e.outings.CompareAndSwap(outing, outing+1)
		if tookOver {
			e.scatter()
			read()
		}
	})
	defer e.relief.Stop()
	l.errands = e
	go read()
	return l.end(<-ended)
}

// run does what is waiting, and reports whether this goroutine is still the reader.
func (e *errands) run() bool {
	for e.done < len(e.waiting) {
		errand := e.waiting[e.done]
		e.waiting[e.done], e.done = nil, e.done+1
		outing := e.outings.Add(1)
		wasWatched := e.watched.Swap(true)
		if !wasWatched {
			e.relief.Reset(errandTimeout)
		}
		errand()
		stillReader := e.outings.CompareAndSwap(outing, outing+1)
		if !stillReader {
			return false
		}
	}
	e.waiting, e.done = e.waiting[:0], 0
	return true
}

// scatter gives each waiting errand a goroutine. They may all block, and the last must not wait for each in turn.
func (e *errands) scatter() {
	for ; e.done < len(e.waiting); e.done++ {
		go e.waiting[e.done]()
		e.waiting[e.done] = nil
	}
}

func (l *Link) handleGuarded(handle func([]wire.Message)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicked(cause)
		}
	}()
	return l.handleNext(handle)
}

func panicked(cause any) error {
	return fmt.Errorf("a link's handler panicked: %v\n%s", cause, debug.Stack())
}
