package shepherd

import "syscall"

const (
	adoptsOrphans      = false
	residentUnit       = 1 // of ru_maxrss
	receiveCloseOnExec = 0 // there is no such flag
)

// ForkExec starts a shepherd.
func ForkExec(path string, attr *syscall.ProcAttr) (pid int, err error) {
	return syscall.ForkExec(path, []string{Name}, attr)
}

func takeOffice() {}

func leaderAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func leaderAttrIn(uintptr) *syscall.SysProcAttr { return leaderAttr() }

// Children cannot list a process's children here.
func Children(int) (children []int, listed bool) { return nil, false }

func spawn(r *Request, files []uintptr) (pid int, err error) { return forkExec(r, files) }

// noteLeader fails, so Started is never held back here.
func noteLeader(int) bool { return false }

// NotedLeader finds none here.
func NotedLeader(uintptr) int { return 0 }

// pause waits for a signal, for so long, or for one of some descriptors below 32 to be readable, and reports the last.
func pause(millis int, fds ...uintptr) bool {
	var readable syscall.FdSet
	for _, fd := range fds {
		readable.Bits[0] |= 1 << fd
	}
	limit := syscall.NsecToTimeval(int64(millis) * 1e6)
	return syscall.Select(32, &readable, nil, nil, &limit) == nil && readable.Bits[0] != 0
}
