package proc

import (
	"errors"
	"syscall"
)

// Shortage is an error that says nothing about a command: the worker lacks something just now, and
// the same call may work later.
type Shortage struct {
	Of     string // what is lacking
	Remedy string
}

func (s *Shortage) Error() string { return "the worker is short of " + s.Of + "; " + s.Remedy }

var (
	shortOfFiles       = &Shortage{"file descriptors", "raise its ulimit -n, or run fewer tasks at once"}
	shortOfSystemFiles = &Shortage{"open files, as is its whole system", "raise fs.file-max, or run fewer tasks at once"}
	shortOfProcesses   = &Shortage{"processes", "raise its ulimit -u or its cgroup's pids.max, or run fewer tasks at once"}
	shortOfMemory      = &Shortage{"memory", "free some, or run fewer tasks at once"}
	shortOfDisk        = &Shortage{"room in TMPDIR", "free some, or give it another TMPDIR"}
)

// OrShortage turns an error of the worker's own system calls into a [*Shortage], if it is one.
func OrShortage(err error) error {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.EMFILE, syscall.ETOOMANYREFS:
		return shortOfFiles
	case syscall.ENFILE:
		return shortOfSystemFiles
	case syscall.EAGAIN:
		return shortOfProcesses
	case syscall.ENOMEM, syscall.ENOBUFS:
		return shortOfMemory
	case syscall.ENOSPC, syscall.EDQUOT:
		return shortOfDisk
	}
	return err
}

// IsShortage reports whether err is or wraps a [*Shortage].
func IsShortage(err error) bool {
	_, short := errors.AsType[*Shortage](err)
	return short
}

// isReserved reports whether a descriptor is among the highest, which commands leave to the
// worker's links and listener. The system always gives out the lowest that is free.
func isReserved(fd int) bool {
	const mostReserved = 1024
	var limit syscall.Rlimit
	return syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil && uint64(fd) >= limit.Cur-min(limit.Cur/4, mostReserved)
}

// roomForShepherd reports whether the limits on processes, which count threads too, allow one more
// command. Going on until a start fails would be too late: a running command that cannot fork
// fails, and Go ends a worker that cannot get a thread.
func roomForShepherd(running, starting int) bool {
	const forWorker, forShepherd, forCommand = 12, 5, 2
	return hasRoomForThreads(forWorker + starting*forShepherd + running*forCommand)
}
