package proc

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	stateStopped = 4 // SSTOP
	stateZombie  = 5 // SZOMB
)

func rawPipe() (r, w int, err error) {
	return closingOnExec(func() (fds [2]int, err error) {
		err = syscall.Pipe(fds[:])
		return fds, err
	})
}

func rawSocketPair() (a, b int, err error) {
	return closingOnExec(func() ([2]int, error) { return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0) })
}

func closingOnExec(open func() ([2]int, error)) (a, b int, err error) {
	// No process may be started until the ends are marked, or it would inherit them.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := open()
	if err != nil {
		return 0, 0, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return fds[0], fds[1], nil
}

func canListMembers() bool { return true }

// members lists the living processes of the command's group. One in another session has only taken over its id.
func (t *task) members() (found []member) {
	group, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", t.leader)
	ours, _ := unix.Getsid(0)
	for _, p := range group {
		if session, _ := unix.Getsid(int(p.Proc.P_pid)); session == ours && p.Proc.P_stat != stateZombie {
			found = append(found, member{
				pid: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), group: t.leader, session: session,
				name: unix.ByteSliceToString(p.Proc.P_comm[:]), stopped: p.Proc.P_stat == stateStopped,
			})
		}
	}
	return found
}

func (*task) signal(m member, signal syscall.Signal) error { return syscall.Kill(m.pid, signal) }

// hasRoomForThreads leaves it to the start to fail: the limit on processes does not count threads here.
func hasRoomForThreads(int) bool { return true }
