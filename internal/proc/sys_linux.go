package proc

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const ioctlUnread = unix.TIOCINQ

func groupAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func rawPipe() (r, w int, err error) {
	var fds [2]int
	err = syscall.Pipe2(fds[:], syscall.O_CLOEXEC)
	return fds[0], fds[1], err
}

// namelessFile prefers memory, which also works where no folder is writable.
func namelessFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("harrier-guard", unix.MFD_CLOEXEC)
	if err != nil {
		return unlinkedTempFile()
	}
	return os.NewFile(uintptr(fd), "harrier-guard"), nil
}

// awaitExit waits for a child to exit, and leaves it unreaped. From Linux 5.10
// it waits in Go's poller, and so does not hold a thread.
func awaitExit(pid int) {
	exited := func(flags int) bool {
		var info unix.Siginfo
		err := retry(func() error { return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT|flags, nil) })
		return err != nil || info.Signo != 0
	}
	if exited(unix.WNOHANG) {
		return
	}
	if fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK); err == nil {
		pidfd := os.NewFile(uintptr(fd), "pidfd")
		defer pidfd.Close()
		conn, err := pidfd.SyscallConn()
		if err == nil && conn.Read(func(uintptr) bool { return exited(unix.WNOHANG) }) == nil {
			return
		}
	}
	exited(0)
}

// hasLiveMember reports whether a group has a process that we could kill.
// Zombies do not count: in a container there may be nobody to reap them.
func hasLiveMember(group int) bool {
	dir, err := os.Open("/proc")
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		if id, err := syscall.Getpgid(pid); err == nil && id == group && isRunning(pid) {
			return true
		}
	}
	return false
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields follow the name, which may hold anything but ends at the last bracket.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	const state, threads = 0, 17
	if err != nil || len(fields) <= threads {
		return false
	}
	// A process shows as a zombie as soon as its first thread has ended.
	dead := bytes.ContainsAny(fields[state], "ZX") && string(fields[threads]) == "1"
	return !dead && syscall.Kill(pid, 0) == nil
}
