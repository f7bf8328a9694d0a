package proc

import (
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
)

// Control has a piece of work give way to other work. Its methods do not wait, and may be called
// before the work has begun or after it has ended.
type Control struct {
	mu      sync.Mutex
	orders  orders
	watcher func(orders) // is called under the lock
}

type orders struct{ lowered, suspended bool }

// Lower gives the work the lowest CPU priority, for good.
func (c *Control) Lower() { c.change(func(o *orders) { o.lowered = true }) }

// Suspend stops the work until Resume, or until it is asked to end.
func (c *Control) Suspend() { c.change(func(o *orders) { o.suspended = true }) }

// Resume undoes Suspend.
func (c *Control) Resume() { c.change(func(o *orders) { o.suspended = false }) }

// Forward has another Control follow this one, until Withdraw. A nil Control gives no orders.
func (c *Control) Forward(to *Control) {
	c.watch(func(given orders) { to.change(func(o *orders) { *o = given }) })
}

// Withdraw ends Forward and resumes the other's work. It reports whether that was lowered.
func (c *Control) Withdraw(from *Control) (lowered bool) {
	c.watch(nil)
	from.change(func(o *orders) { o.suspended, lowered = false, o.lowered })
	return lowered
}

func (c *Control) change(edit func(*orders)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.orders
	edit(&c.orders)
	if c.watcher != nil && c.orders != before {
		c.watcher(c.orders)
	}
}

// watch replaces the watcher, and tells the new one of any orders that stand.
func (c *Control) watch(watcher func(orders)) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watcher = watcher
	if watcher != nil && c.orders != (orders{}) {
		watcher(c.orders)
	}
}

// A thread or a child may be born during a pass over a task's processes, or start a session later.
// Nothing tells of that, so the passes are repeated, ever more rarely.
var passPauses = backoff.Doubling{First: 4 * time.Millisecond, Longest: time.Second}

// obey keeps the task's processes as c says. The shepherd is left as it is, and no pass outlasts
// stop, so the shepherd's next command is not affected.
func (t *task) obey(c *Control) (stop func()) {
	var latest chan orders // made for the first, since most tasks get none
	var passes sync.WaitGroup
	c.watch(func(o orders) {
		if latest == nil {
			latest = make(chan orders, 1)
			passes.Go(func() { t.enforce(latest) })
		}
		select {
		case <-latest:
		default:
		}
		latest <- o
	})
	return func() {
		c.watch(nil)
		if latest != nil {
			close(latest)
			passes.Wait()
		}
	}
}

// enforce makes passes until latest is closed.
func (t *task) enforce(latest <-chan orders) {
	o, open := <-latest
	for pause := passPauses.First; open; {
		if o.suspended {
			t.suspend()
		} else {
			t.resume()
		}
		if o.lowered {
			if retry := t.lower(); retry > 0 {
				pause = min(pause, retry)
			}
		}
		var again <-chan time.Time
		if o != (orders{}) {
			again = time.After(pause)
		}
		select {
		case o, open = <-latest:
			pause = passPauses.First
		case <-again:
			pause = passPauses.After(pause)
		}
	}
}
