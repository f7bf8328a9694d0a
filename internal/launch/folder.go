package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/token"
)

// lockTimeout lets an sbatch end that a killed allocator has left behind.
const lockTimeout = 3 * time.Second

// Folder has an allocator's lock, and its workers' logs. Only its user can enter it.
type Folder struct {
	path string
	lock *os.File
}

// OpenFolder fails while another allocator has the folder.
func OpenFolder(path string) (*Folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, job.Errorf(job.Invalid, "--dir: %v; name a folder that this user can write", err)
	}
	for begun := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		lock, err := openLocked(filepath.Join(path, "lock"))
		switch {
		case err == nil:
			return &Folder{path, lock}, nil
		case !errors.Is(err, errLocked):
			return nil, job.Errorf(job.Invalid, "--dir: %v; name a folder that this user can write, on a file system that has locks", err)
		case time.Since(begun) > lockTimeout:
			return nil, job.Errorf(job.Invalid, "an allocator of this name is running for this cluster, and has %s; stop it, or give this one another --name", path)
		}
	}
}

// Close lets the next allocator in.
func (f *Folder) Close() error { return f.lock.Close() }

func (f *Folder) file(name string) string { return filepath.Join(f.path, name) }

var errLocked = errors.New("it is locked")

// openLocked takes a lock that lasts while any process has the file open, also a child that has inherited it.
func openLocked(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return file, nil
	}
	_ = file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errLocked
	}
	return nil, fmt.Errorf("locking %s: %w", path, err)
}

// lastWords is the end of a log, on one line.
func lastWords(path string) string {
	const mostBytes, mostLines = 600, 2
	file, err := os.Open(path)
	if err != nil {
		return "it has left no log at " + path
	}
	defer file.Close()
	_, _ = file.Seek(-mostBytes, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(io.LimitReader(file, mostBytes))
	lines := strings.FieldsFunc(strings.ToValidUTF8(string(text), ""), func(c rune) bool { return c == '\n' || c == '\r' })
	if len(lines) == 0 {
		return "it printed nothing"
	}
	return strings.Join(strings.Fields(strings.Join(lines[max(0, len(lines)-mostLines):], "; ")), " ")
}

func withoutToken(env []string) []string {
	return slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, token.Variable+"=") })
}
