package socket

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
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

func progress(fd uintptr) (Progress, error) {
	info, err := unix.GetsockoptTCPConnectionInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
	return Progress{Sent: info.Txbytes - info.Txretransmitbytes, Waiting: info.Snd_sbbytes > 0}, err
}
