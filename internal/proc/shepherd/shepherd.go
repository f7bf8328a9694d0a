package shepherd

import (
	"errors"
	"syscall"
)

const (
	// A child's end interrupts a pause, unless it comes in the instant before. So pauses are
	// limited, at first to little and then to about as long as the command has run.
	firstPauseMillis = 16
	lastPauseMillis  = 1024
)

func init() {
	version, chosen := syscall.Getenv(Variable)
	if !chosen {
		return
	}
	// A set-id program must not run commands for whoever sets a variable.
	if version != Version || syscall.Getuid() != syscall.Geteuid() || syscall.Getgid() != syscall.Getegid() {
		syscall.Exit(1)
	}
	leaveTerminal()
	takeOffice()
	tell(Ready, 0)
	for serve() {
	}
	syscall.Exit(0)
}

// leaveTerminal makes opening /dev/tty fail in every command. They are not in the terminal's
// foreground, so one that read it would be stopped for good. A new session would do too, but Linux
// may give each session its own share of the CPU, which undoes nice.
func leaveTerminal() {
	if tty, err := syscall.Open("/dev/tty", syscall.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, uintptr(tty), syscall.TIOCNOTTY, 0)
		_ = syscall.Close(tty)
	}
}

// serve runs one command until nothing of it is left, and reports whether to take another.
func serve() bool {
	request, files, ok := receive()
	if !ok {
		return false
	}
	leader, err := syscall.ForkExec(request.Path, request.Args, &syscall.ProcAttr{Dir: request.Dir, Env: request.Env, Files: files, Sys: leaderAttr()})
	for _, fd := range files {
		_ = syscall.Close(int(fd))
	}
	if errno, refused := errors.AsType[syscall.Errno](err); refused {
		tell(Refused, uint32(errno))
		return true
	}
	tell(Started, uint32(leader))

	f := flock{leader: leader}
	f.await(func() bool { return f.leaderEnded })
	if f.empty {
		tell(Ended, uint32(f.status))
		return true
	}
	tell(EndedInPart, uint32(f.status))
	f.await(func() bool { return f.empty || f.beyondReach() })
	return false
}

// flock is a command's first process, which leads a group, and all that descend from it.
type flock struct {
	leader      int
	status      syscall.WaitStatus
	leaderEnded bool
	empty       bool

	doomed bool // the worker has hung up
	misses int  // rounds of killing in a row that reached nobody
}

// await reaps until done, and kills too once the worker has hung up.
func (f *flock) await(done func() bool) {
	for millis := firstPauseMillis; ; millis = min(2*millis, lastPauseMillis) {
		if f.reap(); done() {
			return
		}
		if f.doomed {
			f.kill()
			pause(-1, firstPauseMillis)
		} else {
			f.doomed = pause(worker, millis) // the worker sends nothing while a command runs
		}
	}
}

func (f *flock) reap() {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.ECHILD):
			f.empty = adoptsOrphans || syscall.Kill(-f.leader, 0) != nil
			return
		case pid <= 0:
			return
		case pid == f.leader && !f.leaderEnded:
			f.status, f.leaderEnded = status, true
		}
	}
}

// kill goes for children and the groups that they lead. Their ids cannot have passed to strangers,
// since only this goroutine reaps them. Their own children are ours by the next round.
func (f *flock) kill() {
	children, listed := Children(syscall.Getpid())
	reached := false
	if !listed {
		reached = syscall.Kill(-f.leader, syscall.SIGKILL) == nil
	}
	if !f.leaderEnded {
		children = append(children, f.leader)
	}
	for _, child := range children {
		_ = syscall.Kill(-child, syscall.SIGKILL)
		reached = syscall.Kill(child, syscall.SIGKILL) == nil || reached
	}
	if f.misses++; reached {
		f.misses = 0
	}
}

// beyondReach reports that what is left may not be killed, as when it has become root by sudo.
func (f *flock) beyondReach() bool { return f.misses >= 10 }
