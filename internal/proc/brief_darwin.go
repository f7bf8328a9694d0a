package proc

import "golang.org/x/sys/unix"

func readPipe(fd int, into []byte) (int, error) { return unix.Read(fd, into) }

func closePipe(fd int) { _ = unix.Close(fd) }

func unreadIn(fd int) int {
	const fionread = 0x4004667f
	n, _ := unix.IoctlGetInt(fd, fionread)
	return n
}

// hasWriter says yes if it cannot tell.
func hasWriter(fd int) bool {
	watched := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	_, err := unix.Poll(watched, 0)
	return err != nil || watched[0].Revents&unix.POLLHUP == 0
}

func sendFirstPart(socket uintptr, data, control []byte) (int, error) {
	return unix.SendmsgN(int(socket), data, control, nil, unix.MSG_NOSIGNAL)
}

func workingFolder() (device, inode uint64) { return statWorkingFolder() }
