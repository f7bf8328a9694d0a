package proc

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	ioctlUnread = 0x4004667f // FIONREAD
	stateZombie = 5          // SZOMB
)

func groupAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func rawPipe() (r, w int, err error) {
	// No process may be started until the ends are marked, or it would inherit them.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var fds [2]int
	if err := syscall.Pipe(fds[:]); err != nil {
		return 0, 0, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return fds[0], fds[1], nil
}

func namelessFile() (*os.File, error) { return unlinkedTempFile() }

// awaitExit waits for a child to exit, and leaves it unreaped.
func awaitExit(pid int) {
	// ESRCH means that it has exited already. Other errors are shortages, which pass.
	for err := watchExit(pid); err != nil && !errors.Is(err, unix.ESRCH); err = watchExit(pid) {
		time.Sleep(maxPollGap)
	}
}

func watchExit(pid int) error {
	queue, err := unix.Kqueue()
	if err != nil {
		return err
	}
	defer unix.Close(queue)
	events := []unix.Kevent_t{{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	if _, err := unix.Kevent(queue, events, nil, nil); err != nil {
		return err
	}
	return retry(func() error {
		_, err := unix.Kevent(queue, nil, events, nil)
		return err
	})
}

// hasLiveMember reports whether a group has a process that we could kill.
func hasLiveMember(group int) bool {
	members, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", group)
	return slices.ContainsFunc(members, func(m unix.KinfoProc) bool {
		return m.Proc.P_stat != stateZombie && syscall.Kill(int(m.Proc.P_pid), 0) == nil
	})
}
