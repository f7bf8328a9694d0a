package proc

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// orderlyLimit is how long children may run on while their parents are yet to stop.
const orderlyLimit = 100 * time.Millisecond

// suspension is locked for a whole pass, so that no STOP follows the CONT that undoes it.
type suspension struct {
	sync.Mutex
	stopped bool
	barred  bool // the task has been asked to end, and must be able to
}

// suspend makes one pass. A parent that saw its child stop might stop itself in turn, as su and script
// do, or give the child up, as a shell with job control does. So parents stop first, and continue last.
func (t *task) suspend() {
	t.suspension.Lock()
	defer t.suspension.Unlock()
	if t.suspension.barred {
		return
	}
	for began := time.Now(); !t.suspension.stopped && time.Since(began) < orderlyLimit && t.stopEldest(); {
		time.Sleep(time.Millisecond)
	}
	t.suspension.stopped = true
	members := t.members()
	t.signalGroups(members, syscall.SIGSTOP)
	for _, m := range members {
		if !m.stopped {
			_ = t.signal(m, syscall.SIGSTOP)
		}
	}
}

// stopEldest signals the processes that run although their parents do not, and reports whether there
// were any. One that has stopped forks no more, so a later pass finds all of its children.
func (t *task) stopEldest() (found bool) {
	running := map[int]bool{}
	for _, m := range t.members() {
		if !m.stopped && (running[m.parent] || t.signal(m, syscall.SIGSTOP) == nil) {
			running[m.pid] = true
		}
	}
	return len(running) > 0
}

func (t *task) resume() {
	t.suspension.Lock()
	defer t.suspension.Unlock()
	if !t.suspension.stopped {
		return
	}
	t.suspension.stopped = false
	members := t.members()
	for _, m := range slices.Backward(members) {
		_ = t.signal(m, syscall.SIGCONT)
	}
	t.signalGroups(members, syscall.SIGCONT)
}

// barSuspension leaves it to the caller to continue the processes.
func (t *task) barSuspension() {
	t.suspension.Lock()
	defer t.suspension.Unlock()
	t.suspension.stopped, t.suspension.barred = false, true
}

func (t *task) isSuspended() bool {
	t.suspension.Lock()
	defer t.suspension.Unlock()
	return t.suspension.stopped
}

// signalGroups also reaches a child that is being forked, and one that the listing missed. Only the
// command's own group, and those in the sessions that it has started, are sure to hold no stranger.
func (t *task) signalGroups(members []member, signal syscall.Signal) {
	groups := map[int]bool{}
	if !canListMembers() {
		groups[t.leader] = true
	}
	ours, _ := unix.Getsid(0)
	for _, m := range members {
		if m.group == t.leader || m.session != ours && m.group > 1 {
			groups[m.group] = true
		}
	}
	for group := range groups {
		_ = syscall.Kill(-group, signal)
	}
}
