package proc

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never wait, so Go's scheduler is not told of them. Telling it would wake its monitor
// thread for every command, which then costs more than all of them.

// readPipe needs a pipe that is non-blocking, or has something to read.
func readPipe(fd int, into []byte) (int, error) {
	return resultOf(syscall.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&into[0])), uintptr(len(into))))
}

func closePipe(fd int) { _, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

func unreadIn(fd int) int {
	var n int32
	_, _, _ = syscall.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCINQ, uintptr(unsafe.Pointer(&n)))
	return int(n)
}

// hasWriter says yes if it cannot tell.
func hasWriter(fd int) bool {
	watched := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	var noTime unix.Timespec
	_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&watched)), 1, uintptr(unsafe.Pointer(&noTime)), 0, 0, 0)
	return watched.Revents&unix.POLLHUP == 0
}

// sendFirstPart needs a socket whose earlier data has all been read.
func sendFirstPart(socket uintptr, data, control []byte) (int, error) {
	part := unix.Iovec{Base: &data[0]}
	part.SetLen(len(data))
	message := unix.Msghdr{Iov: &part, Iovlen: 1, Control: &control[0]}
	message.SetControllen(len(control))
	return resultOf(syscall.RawSyscall(unix.SYS_SENDMSG, socket, uintptr(unsafe.Pointer(&message)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL))
}

// workingFolder does not ask a file server, unless the kernel is too old to be told so.
func workingFolder() (device, inode uint64) {
	var here unix.Statx_t
	var noPath byte
	from := unix.AT_FDCWD
	_, _, errno := syscall.RawSyscall6(unix.SYS_STATX, uintptr(from), uintptr(unsafe.Pointer(&noPath)),
		unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_INO, uintptr(unsafe.Pointer(&here)), 0)
	if errno != 0 {
		return statWorkingFolder()
	}
	return unix.Mkdev(here.Dev_major, here.Dev_minor), here.Ino
}

func resultOf(n, _ uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}

// readClock gives zero with an error.
func readClock(clock int32) time.Duration {
	var now unix.Timespec
	_, _, _ = syscall.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(clock), uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}
