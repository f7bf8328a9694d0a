package proc

import (
	"context"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
)

const (
	// quietLinger is how long leftovers may keep a command going before its caller is told.
	quietLinger = time.Second
	// settleLimit is how long a leftover that is busy has to exit, or to show what it is: a shell
	// that has just forked has not yet set up its stdin.
	settleLimit = 500 * time.Millisecond
	maxNames    = 16
)

// Nothing tells of a change in a grandchild, so they are looked at, ever more rarely.
var lookPauses = backoff.Doubling{First: time.Millisecond, Longest: 250 * time.Millisecond}

// leftovers is what remains of a task whose own process has exited by itself.
type leftovers struct {
	*task
	ctx       context.Context
	lingering func([]string) // nil if they are not waited for
	gone      chan struct{}
	since     time.Time
	told      bool
	killed    map[int]string
}

// awaitLeftovers waits for those that may still be doing the command's work, and ends the others.
func (t *task) awaitLeftovers(ctx context.Context, none bool, lingering func([]string)) (exit Exit) {
	l := leftovers{task: t, ctx: ctx, lingering: lingering, gone: make(chan struct{}), since: time.Now(), killed: map[int]string{}}
	go func() {
		if !none {
			t.shepherd.awaitExit()
		}
		close(l.gone)
	}()
	if !l.awaitOutput() || !l.settle() || !l.drain() {
		exit.Lingered = lingering != nil
		l.noteKilled(t.stop(false))
	}
	<-l.gone
	exit.Killed = names(slices.Collect(maps.Values(l.killed)))
	return exit
}

// awaitOutput waits while any process holds stdout or stderr. Like the next steps, it fails if the task is stopped.
func (l *leftovers) awaitOutput() bool {
	return l.lingering == nil || l.watch(l.streams.ended, func() bool {
		held := l.streams.isHeld()
		if held && l.isTimeToTell() {
			l.tell(l.members())
		}
		return !held
	})
}

func (l *leftovers) settle() bool {
	began := time.Now()
	return l.watch(l.gone, func() bool {
		_, others := l.sort()
		return !slices.ContainsFunc(others, func(m member) bool { return m.busy }) || time.Since(began) >= settleLimit
	})
}

// drain ends the leftovers that read no pipe, and waits for the rest, whose input ends with that.
func (l *leftovers) drain() bool {
	_, others := l.sort()
	l.noteKilled(others)
	l.terminate(others)
	began := time.Now()
	return l.watch(l.gone, func() bool {
		readers, others := l.sort()
		if len(readers) > 0 && l.isTimeToTell() {
			l.tell(readers)
		}
		if time.Since(began) < l.grace {
			return false
		}
		l.noteKilled(others)
		if len(readers) == 0 {
			l.shepherd.hangUp()
			return true
		}
		for _, m := range others {
			_ = l.signal(m, syscall.SIGKILL)
		}
		return false
	})
}

// sort tells the leftovers that are waited for from the others.
func (l *leftovers) sort() (readers, others []member) {
	for _, m := range l.members() {
		if m.draining && l.lingering != nil {
			readers = append(readers, m)
		} else {
			others = append(others, m)
		}
	}
	return readers, others
}

// watch waits for the channel to close or for a look to say enough. It fails if the task is stopped first.
func (l *leftovers) watch(over <-chan struct{}, enough func() bool) bool {
	for pause := lookPauses.First; ; pause = lookPauses.After(pause) {
		select {
		case <-over:
			return true
		case <-l.ctx.Done():
			return false
		case <-l.abort.Done():
			return false
		case <-time.After(pause):
		}
		if !l.isSuspended() && enough() {
			return true
		}
	}
}

func (l *leftovers) isTimeToTell() bool { return !l.told && time.Since(l.since) >= quietLinger }

func (l *leftovers) tell(members []member) {
	var programs []string
	for _, m := range members {
		programs = append(programs, m.name)
	}
	l.told = true
	l.lingering(names(programs))
}

func (l *leftovers) noteKilled(members []member) {
	for _, m := range members {
		l.killed[m.pid] = m.name
	}
}

// names lists each program once. The system cuts a name short, perhaps within a character.
func names(programs []string) []string {
	for i, name := range programs {
		programs[i] = strings.ToValidUTF8(name, "\uFFFD")
	}
	slices.Sort(programs)
	programs = slices.Compact(programs)
	return programs[:min(len(programs), maxNames)]
}
