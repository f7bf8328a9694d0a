package store

import "golang.org/x/sys/unix"

// startWriteback does not wait for the disk, unless that has too much to do.
func startWriteback(fd uintptr, offset, size int64) {
	_ = unix.SyncFileRange(int(fd), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
