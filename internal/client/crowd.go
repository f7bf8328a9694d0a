package client

import (
	"runtime"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// longestGathering bounds a request's wait for callers that take their time over their results.
const longestGathering = 300 * time.Microsecond

// crowd lets the callers of one conn share a write, and so their jobs a message to a worker. Callers that are woken
// together mostly send again at once. So the first that does waits for the others, and flushes for all.
// Its conn's lock guards it.
type crowd struct {
	unanswered int // calls that have no reply yet, and should have one soon
	rousing    int // callers that have been woken, and have yet to run
	gathering  bool
	until      proto.Time    // zero unless the gatherer waits for those
	roused     chan struct{} // ends that wait
}

// gather is for a caller that has queued a request. It reports whether that one must flush, and may first let go of the lock a while.
func (c *crowd) gather(lock sync.Locker) (flushes bool) {
	switch {
	case c.gathering:
		return false
	case c.rousing == 0 && c.unanswered <= 1:
		return true
	}
	c.gathering = true
	if c.rousing > 0 {
		c.until = now() + longestGathering
		lock.Unlock()
		<-c.roused
	} else { // those that the network wakes, as in an HTTP server, cannot be counted
		lock.Unlock()
		runtime.Gosched()
	}
	lock.Lock()
	c.gathering = false
	return true
}

func (c *crowd) noteWoken() { c.rousing++ }

func (c *crowd) noteRunning() {
	c.rousing--
	if c.until != 0 && (c.rousing == 0 || now() >= c.until) {
		c.until = 0
		c.roused <- struct{}{}
	}
}
