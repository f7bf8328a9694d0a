package socket

import (
	"errors"
	"syscall"
)

// System calls go through the C library here, and so cannot skip the bookkeeping.

func receive(fd uintptr, into []byte) (int, syscall.Errno) {
	return outcome(syscall.Read(int(fd), into))
}

func send(fd uintptr, data []byte) (int, syscall.Errno) { return outcome(syscall.Write(int(fd), data)) }

func outcome(n int, err error) (int, syscall.Errno) {
	errno, _ := errors.AsType[syscall.Errno](err)
	return max(n, 0), errno
}
