package worker

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const (
	sharedFolderPrefix = "harrier-shared-"
	sharedLockName     = "lock"
)

// sharedFolder is where a worker keeps the files of its jobs' shared data. It exists in TMPDIR while
// it holds any, and the worker keeps a file in it locked. The system lets go of that lock when the
// worker dies, which tells the next worker that the folder is nobody's.
type sharedFolder struct {
	mu    sync.Mutex
	path  string
	lock  *os.File
	files int
}

// sharedFile is one job's data.
type sharedFile struct {
	path   string
	remove func()
}

// write falls back on memory if TMPDIR is full or cannot be written to.
func (f *sharedFolder) write(data []byte) (*sharedFile, error) {
	file, err := f.writeFile(data)
	if err != nil && !errors.Is(err, syscall.EMFILE) {
		if inMemory := memoryFile(data); inMemory != nil {
			return inMemory, nil
		}
	}
	return file, err
}

func (f *sharedFolder) writeFile(data []byte) (*sharedFile, error) {
	folder, err := f.enter()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(folder, "data-")
	if err != nil {
		f.leave()
		return nil, err
	}
	written := &sharedFile{path: file.Name(), remove: func() {
		_ = os.Remove(file.Name()) // a task may have done so
		f.leave()
	}}
	_, err = file.Write(data)
	err = errors.Join(err, file.Chmod(0o400), file.Close())
	if err != nil {
		written.remove()
		return nil, err
	}
	return written, nil
}

func (f *sharedFolder) enter() (path string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.lock == nil {
		f.path, err = os.MkdirTemp("", sharedFolderPrefix)
		if err != nil {
			return "", err
		}
		// Another worker may take it for a dead one's before it is locked, and then we make another.
		f.lock, err = lockFolder(f.path)
		if err != nil && !errors.Is(err, errFolderTaken) {
			_ = os.RemoveAll(f.path)
			return "", err
		}
	}
	f.files++
	return f.path, nil
}

func (f *sharedFolder) leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files--
	if f.files == 0 {
		f.remove()
	}
}

// close also removes the files of functions that have not stopped.
func (f *sharedFolder) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove()
}

func (f *sharedFolder) remove() {
	if f.lock != nil {
		removeLocked(f.path, f.lock)
		f.lock = nil
	}
}

var errFolderTaken = errors.New("the folder is another worker's")

func lockFolder(path string) (*os.File, error) {
	name := filepath.Join(path, sharedLockName)
	lock, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errFolderTaken
	} else if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || err == nil && !isAt(lock, name) {
		err = errFolderTaken
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

func isAt(file *os.File, name string) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(name)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

func removeLocked(path string, lock *os.File) {
	_ = os.RemoveAll(path)
	_ = lock.Close()
	_ = os.Remove(path) // NFS keeps a file while it is open
}

// clearSharedFolders removes what this user's dead workers have left in TMPDIR.
func clearSharedFolders() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !entry.IsDir() || !isSharedFolderName(entry.Name()) || !isOurs(entry) {
			continue
		}
		path := filepath.Join(os.TempDir(), entry.Name())
		if lock, err := lockFolder(path); err == nil {
			removeLocked(path, lock)
		}
	}
}

func isSharedFolderName(name string) bool {
	number, found := strings.CutPrefix(name, sharedFolderPrefix)
	return found && number != "" && strings.Trim(number, "0123456789") == ""
}

func isOurs(entry os.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
