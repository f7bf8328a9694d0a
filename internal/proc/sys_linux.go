package proc

import (
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/proc/shepherd"
)

func rawPipe() (r, w int, err error) {
	var fds [2]int
	err = syscall.Pipe2(fds[:], syscall.O_CLOEXEC)
	return fds[0], fds[1], err
}

func rawSocketPair() (a, b int, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	return fds[0], fds[1], err
}

var canListMembers = sync.OnceValue(func() bool {
	_, listed := shepherd.Children(os.Getpid())
	return listed
})

// members lists the living processes below the shepherd, parents first.
func (t *task) members() []member { return t.below(nil, t.shepherd.pid, false) }

func (t *task) below(found []member, parent int, draining bool) []member {
	children, _ := shepherd.Children(parent)
	for _, pid := range children {
		stat, ok := shepherd.ReadStat(pid)
		// A process shows as a zombie as soon as its first thread has ended.
		if !ok || stat.Parent != parent && stat.Parent != t.shepherd.pid || stat.State == 'Z' && stat.Threads == 1 {
			continue
		}
		m := member{pid: pid, parent: stat.Parent, group: stat.Group, session: stat.Session, name: stat.Name}
		m.busy, m.stopped = stat.State == 'R' || stat.State == 'D', stat.State == 'T' || stat.State == 't'
		m.draining = draining || t.readsPipe(pid)
		found = t.below(append(found, m), pid, m.draining)
	}
	return found
}

// readsPipe reports whether a process's stdin is a pipe, other than the one that the command was given.
func (t *task) readsPipe(pid int) bool {
	var stdin unix.Stat_t
	return unix.Stat("/proc/"+strconv.Itoa(pid)+"/fd/0", &stdin) == nil && stdin.Mode&unix.S_IFMT == unix.S_IFIFO && stdin.Ino != t.streams.stdinInode
}

// signal takes hold of the process first, and then makes sure that its id has not passed to a stranger.
func (t *task) signal(m member, signal syscall.Signal) error {
	process, err := os.FindProcess(m.pid)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // it only closes a descriptor
	if stat, ok := shepherd.ReadStat(m.pid); !ok || stat.Parent != m.parent && stat.Parent != t.shepherd.pid {
		return os.ErrProcessDone
	}
	return process.Signal(signal)
}
