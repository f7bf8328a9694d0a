package bridge

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
)

// spooled is a file that Python has written in the spool, under a number.
type spooled struct {
	number uint64
	blob   job.Blob
}

// spool is the folder of large arguments. They stay there while they have a use, for any scheduler that the job moves to.
type spool struct {
	dir string

	mu       sync.Mutex
	byNumber map[uint64]job.Blob
	numbers  map[job.Blob][]uint64 // two files may have the same bytes
	dropped  []uint64
}

func newSpool(dir string) *spool {
	return &spool{dir: dir, byNumber: map[uint64]job.Blob{}, numbers: map[job.Blob][]uint64{}}
}

func (s *spool) path(number uint64) string {
	return filepath.Join(s.dir, strconv.FormatUint(number, 10))
}

func (s *spool) note(files []spooled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range files {
		if _, known := s.byNumber[f.number]; !known {
			s.byNumber[f.number], s.numbers[f.blob] = f.blob, append(s.numbers[f.blob], f.number)
		}
	}
}

func (s *spool) open(blob job.Blob) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.numbers[blob]) == 0 {
		return nil, job.Errorf(job.NotFound, "the client no longer has the blob %s", blob.Ref)
	}
	return os.Open(s.path(s.numbers[blob][0]))
}

func (s *spool) drop(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropped = append(s.dropped, number)
}

// sweep removes the files that were dropped, once letGo has had the jobs drop the blobs that no other file has.
func (s *spool) sweep(letGo func([]job.Blob)) {
	s.mu.Lock()
	dropped, going := s.dropped, map[job.Blob]int{}
	var unused []job.Blob
	for _, number := range dropped {
		if blob, known := s.byNumber[number]; known {
			if going[blob]++; going[blob] == len(s.numbers[blob]) {
				unused = append(unused, blob)
			}
		}
	}
	s.dropped = nil
	s.mu.Unlock()
	if len(unused) > 0 {
		letGo(unused)
	}
	for _, number := range dropped {
		s.forget(number)
		_ = os.Remove(s.path(number)) // it goes with the folder otherwise
	}
}

func (s *spool) forget(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	blob := s.byNumber[number]
	delete(s.byNumber, number)
	if s.numbers[blob] = slices.DeleteFunc(s.numbers[blob], func(other uint64) bool { return other == number }); len(s.numbers[blob]) == 0 {
		delete(s.numbers, blob)
	}
}

// occupy makes the folder, and holds a lock on it until leave removes it. It removes those of bridges that were killed.
func (s *spool) occupy() (leave func()) {
	_ = os.MkdirAll(s.dir, 0o700) // Python says so if it cannot write there
	held := lock(s.dir)
	prefix, _, _ := strings.Cut(filepath.Base(s.dir), ".")
	others, _ := filepath.Glob(filepath.Join(filepath.Dir(s.dir), prefix+".*"))
	for _, dir := range others {
		// A new one may not have its lock yet.
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && time.Since(info.ModTime()) > time.Minute {
			if abandoned := lock(dir); abandoned != nil {
				_, _ = os.RemoveAll(dir), abandoned.Close()
			}
		}
	}
	return func() { _, _ = os.RemoveAll(s.dir), held.Close() }
}

// lock is nil unless the folder is this user's, and nobody else has locked it.
func lock(dir string) *os.File {
	var stat unix.Stat_t
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	if fd := int(file.Fd()); unix.Fstat(fd, &stat) != nil || int(stat.Uid) != os.Getuid() || unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil {
		_ = file.Close()
		return nil
	}
	return file
}
