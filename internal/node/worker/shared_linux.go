package worker

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// memoryFile makes a read-only file that is in no folder, or returns nil.
func memoryFile(data []byte) *sharedFile {
	fd, err := unix.MemfdCreate("harrier-shared", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil
	}
	file, path := os.NewFile(uintptr(fd), "shared"), fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)
	_, err = file.Write(data)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	}
	if err != nil || !isAt(file, path) {
		_ = file.Close()
		return nil
	}
	return &sharedFile{path: path, remove: func() { _ = file.Close() }}
}
