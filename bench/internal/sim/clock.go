package sim

import (
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// clock is the time of a run, which every part of it shares, and the first check that failed.
type clock struct {
	now      proto.Time
	origin   proto.Time // when the first job is due
	progress proto.Time // when a job last came, a task ended or a fault began
	events   agenda[func()]
	seed     uint64
	err      error
}

func (c *clock) setOrigin() { c.origin, c.progress = c.now, c.now }

func (c *clock) jump(to proto.Time) { c.now = to }

func (c *clock) elapsed() time.Duration { return c.now - c.origin }

func (c *clock) noteProgress() { c.progress = c.now }

func (c *clock) after(delay time.Duration, do func()) { c.events.push(c.now+delay, do) }

// halt ends the run with an error, unless it has one.
func (c *clock) halt(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *clock) fail(format string, args ...any) {
	c.halt(fmt.Errorf("simulation with seed %d found a bug at %v: %s", c.seed, c.elapsed(), fmt.Sprintf(format, args...)))
}

// timer is a node's next tick. An alarm that is too early stays in place, since most ticks are called off.
type timer struct {
	wake  proto.Time // when the node wants the tick
	alarm proto.Time // the earliest that is set, or Never
}

// set reports whether the caller must set an alarm for t.alarm.
func (t *timer) set(now, wake proto.Time) bool {
	t.wake = max(wake, now)
	earlier := t.wake < t.alarm
	if earlier {
		t.alarm = t.wake
	}
	return earlier
}

// ring takes an alarm. It reports whether the tick is due, or else whether to set the timer for t.wake again.
func (t *timer) ring(now proto.Time) (due, early bool) {
	if t.alarm > now {
		return false, false // an earlier alarm has replaced this one
	}
	t.alarm = proto.Never
	return t.wake <= now, t.wake > now
}
