package shepherd

import (
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

const (
	adoptsOrphans       = true
	prSetChildSubreaper = 36
	residentUnit        = 1024 // of ru_maxrss
	receiveCloseOnExec  = syscall.MSG_CMSG_CLOEXEC

	slackVariable     = "TASK_SHEPHERD_SLACK"
	monitorSlackNanos = 250e6
)

// ForkExec starts a shepherd. Go's monitor thread would wake dozens of times for each command, which
// costs a quick one a fifth more, and has nothing to do in a shepherd. So it inherits leave to sleep
// longer than it asks. The main thread takes that back for itself, and so for its commands.
func ForkExec(path string, attr *syscall.ProcAttr) (pid int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if usual, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0); errno == 0 {
		attr.Env = append(attr.Env, slackVariable+"="+strconv.Itoa(int(usual)))
		setTimerSlack(monitorSlackNanos)
		defer setTimerSlack(int(usual))
	}
	return syscall.ForkExec(path, []string{Name}, attr)
}

func setTimerSlack(nanos int) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(nanos), 0)
}

func takeOffice() {
	usual, _ := syscall.Getenv(slackVariable)
	if nanos, err := strconv.Atoi(usual); err == nil {
		setTimerSlack(nanos)
	}
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0)
	name := []byte(Name + "\x00")
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)
	// If memory runs out, the kernel is to kill the largest task's process, and not the worker. Commands inherit this.
	if fd, err := syscall.Open("/proc/self/oom_score_adj", syscall.O_WRONLY|syscall.O_CLOEXEC, 0); err == nil {
		_, _ = syscall.Write(fd, []byte("1000"))
		_ = syscall.Close(fd)
	}
	// A batch system may signal every process of the worker, and a task its parent.
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		if wasIgnored := ignore(signal); !wasIgnored {
			shielded = append(shielded, signal)
		}
	}
}

// shielded is the signals that the shepherd ignores, and its commands must not.
var shielded []syscall.Signal

// ignore goes behind the back of Go, which therefore still gives commands the default action.
func ignore(signal syscall.Signal) (wasIgnored bool) {
	const sigIgn = 1
	handler, maskSize := 0, uintptr(8)
	if runtime.GOARCH[:3] == "mip" { // the flags come first there
		handler, maskSize = 1, 16
	}
	var action, former [8]uintptr
	action[handler] = sigIgn
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&former)), maskSize, 0, 0)
	return former[handler] == sigIgn
}

// leaderAttr may use Pdeathsig, which follows a thread, because init stays on the main one.
func leaderAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func leaderAttrIn(cgroup uintptr) *syscall.SysProcAttr {
	attr := leaderAttr()
	attr.UseCgroupFD, attr.CgroupFD = true, int(cgroup)
	return attr
}

// owner is the kernel's f_owner_ex.
type owner struct{ kind, id int32 }

const setOwner, getOwner, ownerIsGroup = 15, 16, 2

// noteLeader makes the command's group the owner of the pipe of reports. That has no effect, since
// nobody has asked for SIGIO, and wakes nobody, but outlasts the shepherd.
func noteLeader(leader int) bool {
	_, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, reportsEnd, setOwner, uintptr(unsafe.Pointer(&owner{ownerIsGroup, int32(leader)})))
	return errno == 0
}

// NotedLeader takes the reading end of a shepherd's reports. It returns the leader of its last command,
// or 0, and is for when the shepherd was killed before it could tell.
func NotedLeader(fd uintptr) int {
	var noted owner
	_, _, _ = syscall.RawSyscall(syscall.SYS_FCNTL, fd, getOwner, uintptr(unsafe.Pointer(&noted)))
	return int(noted.id)
}

// pause waits for a signal, for so long, or for one of at most three descriptors to be readable, and reports the last.
func pause(millis int, fds ...uintptr) bool {
	const pollIn = 1
	var watched [3]struct {
		fd           int32
		events, seen int16
	}
	for i, fd := range fds {
		watched[i].fd, watched[i].events = int32(fd), pollIn
	}
	limit := syscall.NsecToTimespec(int64(millis) * 1e6)
	_, _, _ = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&watched)), uintptr(len(fds)), uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	return watched[0].seen|watched[1].seen|watched[2].seen != 0
}
