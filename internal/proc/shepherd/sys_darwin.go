package shepherd

import "syscall"

const adoptsOrphans = false

// ForkExec starts a shepherd.
func ForkExec(path string, attr *syscall.ProcAttr) (pid int, err error) {
	return syscall.ForkExec(path, []string{Name}, attr)
}

func takeOffice() {}

func leaderAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Children cannot list a process's children here.
func Children(int) (children []int, listed bool) { return nil, false }

// pause waits for a signal, for so long, or for fd to be readable, and reports the last. A negative fd is none.
func pause(fd, millis int) bool {
	var readable syscall.FdSet
	if fd >= 0 {
		readable.Bits[0] = 1 << fd
	}
	limit := syscall.NsecToTimeval(int64(millis) * 1e6)
	return syscall.Select(fd+1, &readable, nil, nil, &limit) == nil && readable.Bits[0] != 0
}
