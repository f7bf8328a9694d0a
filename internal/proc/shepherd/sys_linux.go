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
	// A batch system may signal every process of the worker, and a task its parent.
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		ignore(signal)
	}
}

// ignore goes behind the back of Go, which therefore still gives commands the default action.
func ignore(signal syscall.Signal) {
	const sigIgn = 1
	action, maskSize := [8]uintptr{sigIgn}, uintptr(8)
	if runtime.GOARCH[:3] == "mip" { // the flags come first there
		action, maskSize = [8]uintptr{0, sigIgn}, 16
	}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
}

// leaderAttr may use Pdeathsig, which follows a thread, because init stays on the main one.
func leaderAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// pause waits for a signal, for so long, or for fd to be readable, and reports the last. A negative fd is none.
func pause(fd, millis int) bool {
	const pollIn = 1
	watched := struct {
		fd           int32
		events, seen int16
	}{fd: int32(fd), events: pollIn}
	limit := syscall.NsecToTimespec(int64(millis) * 1e6)
	_, _, _ = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&watched)), 1, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	return watched.seen != 0
}
