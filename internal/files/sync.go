package files

import (
	"errors"
	"os"
	"syscall"
)

// fsync is replaced by tests, which cannot cut the power.
var fsync = (*os.File).Sync

// Sync puts a file, or the names in a folder, on the disk, unless its file system has no way to do so.
func Sync(file *os.File) error {
	err := fsync(file)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}
