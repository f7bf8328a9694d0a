package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	formatFile = "FORMAT"
	format     = "harrier store 1\n"
	heldDir    = "held"
	cacheDir   = "cache"
	workDir    = "work"
	droppedDir = "dropped"

	// Only the daemon's user may look inside.
	dirMode  = 0o700
	fileMode = 0o600
)

// ErrInUse is in the error for a folder that another process has locked.
var ErrInUse = errors.New("in use by another daemon")

// openFolder makes a store's folder, or checks the one that is there. It is locked until the file is closed.
func openFolder(dir string) (_ *os.File, err error) {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return nil, job.Errorf(job.Invalid, "the store's folder cannot be made (%v); choose another with --store-dir", err)
	}
	lock, err := os.Open(dir)
	if err == nil {
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	}
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("it is %w; give each daemon a --store-dir of its own", ErrInUse)
	}
	if err == nil {
		err = prepare(dir, lock)
	}
	if err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("the store in %s cannot be opened: %w", dir, err)
	}
	return lock, nil
}

func prepare(dir string, folder *os.File) error {
	found, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(found) == 0 {
		found, err = []byte(format), create(dir, folder)
	}
	if err != nil {
		return err
	}
	if string(found) != format {
		return fmt.Errorf("its format is %.40q, which this release does not know; upgrade, or choose another --store-dir", found)
	}
	for _, name := range []string{heldDir, cacheDir, workDir, droppedDir} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), dirMode))
	}
	return errors.Join(err, folder.Sync())
}

// create refuses a folder with other files, since a store removes what it does not know.
func create(dir string, folder *os.File) error {
	names, err := folder.Readdirnames(0)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return name != formatFile && name != "lost+found" }) {
		return errors.New("it has other files in it; choose an empty or a new folder with --store-dir")
	}
	return writeFile(filepath.Join(dir, formatFile), []byte(format), true)
}

func writeFile(path string, data []byte, sync bool) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && sync {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
