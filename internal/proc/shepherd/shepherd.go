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
	// lastWordsMillis is how long a command that has printed is given to end, before the worker is woken to read.
	lastWordsMillis = 1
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
	syscall.CloseOnExec(reportsEnd)
	tell(Report{Event: Ready})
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
	var cgroup []uintptr
	if request.InCgroup {
		files, cgroup = files[:len(files)-1], files[len(files)-1:]
	}
	files, outputs := files[:len(files)-request.Watched], files[len(files)-request.Watched:]
	leader, err := start(&request, files, cgroup)
	mayHoldBack := err == nil && noteLeader(leader) && len(outputs) > 0
	closeAll(files)
	f := flock{leader: leader}
	if mayHoldBack {
		f.awaitQuickEnd(outputs)
	}
	closeAll(outputs)
	if errno, refused := errors.AsType[syscall.Errno](err); refused {
		tell(Report{Event: Refused, Value: uint32(errno)})
		return true
	}
	if started := (Report{Event: Started, Value: uint32(leader)}); f.leaderEnded {
		tell(started, f.ending())
	} else {
		tell(started)
		f.await(func() bool { return f.leaderEnded })
		tell(f.ending())
	}
	if f.empty {
		return true
	}
	f.await(func() bool { return f.empty || f.beyondReach() })
	tell(f.ending())
	return false
}

// start does without the cgroup, if there is one, where the kernel or a filter of system calls refuses it. The worker still measures the command.
func start(r *Request, files, cgroup []uintptr) (pid int, err error) {
	defer closeAll(cgroup)
	if len(cgroup) > 0 {
		if pid, err = syscall.ForkExec(r.Path, r.Args, &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Files: files, Sys: leaderAttrIn(cgroup[0])}); err == nil {
			return pid, nil
		}
	}
	return spawn(r, files)
}

func forkExec(r *Request, files []uintptr) (pid int, err error) {
	return syscall.ForkExec(r.Path, r.Args, &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Files: files, Sys: leaderAttr()})
}

// flock is a command's first process, which leads a group, and all that descend from it.
type flock struct {
	leader      int
	status      syscall.WaitStatus
	leaderEnded bool
	empty       bool
	used        Usage

	doomed bool // the worker has hung up
	misses int  // rounds of killing in a row that reached nobody
}

func (f *flock) ending() Report {
	if f.empty {
		return Report{Ended, uint32(f.status), f.used}
	}
	return Report{EndedInPart, uint32(f.status), f.used}
}

// awaitQuickEnd gives the leader one pause in which to end. Output cuts that short, as does the worker's hanging up.
func (f *flock) awaitQuickEnd(outputs []uintptr) {
	if f.reap(); f.leaderEnded {
		return
	}
	cutShort := pause(firstPauseMillis, append(outputs, worker)...)
	if f.reap(); cutShort && !f.leaderEnded {
		pause(lastWordsMillis)
		f.reap()
	}
}

// await reaps until done, and kills too once the worker has hung up.
func (f *flock) await(done func() bool) {
	for millis := firstPauseMillis; ; millis = min(2*millis, lastPauseMillis) {
		if f.reap(); done() {
			return
		}
		if f.doomed {
			f.kill()
			pause(firstPauseMillis)
		} else {
			f.doomed = pause(millis, worker) // the worker sends nothing while a command runs
		}
	}
}

func (f *flock) reap() {
	for {
		var status syscall.WaitStatus
		var used syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, &used)
		if pid > 0 {
			f.used.Resident = max(f.used.Resident, int64(used.Maxrss)*residentUnit) //nolint:unconvert // the type differs by system
			f.used.CPUNanos += used.Utime.Nano() + used.Stime.Nano()
		}
		switch {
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
