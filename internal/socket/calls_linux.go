package socket

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func receive(fd uintptr, into []byte) (int, syscall.Errno) {
	return call(unix.SYS_RECVFROM, fd, into, 0)
}

func send(fd uintptr, data []byte) (int, syscall.Errno) {
	return call(unix.SYS_SENDTO, fd, data, unix.MSG_NOSIGNAL)
}

func call(number, fd uintptr, data []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func progress(fd uintptr) (Progress, error) {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	return Progress{Sent: info.Bytes_acked, Waiting: info.Unacked > 0 || info.Notsent_bytes > 0}, err
}
