package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
)

// fileCost is what a file or a folder counts as beside its bytes: about a block of the disk.
const fileCost = 4 << 10

var errOverBudget = errors.New("over the budget")

// budget counts what the files take, with the whole cache.
type budget struct {
	used, size atomic.Int64
	counted    sync.WaitGroup // writes wait for the first count, and a daemon's start does not
	evicting   sync.Mutex     // so that no write is refused while another is making room
}

// takeStock clears away what a daemon that died has left, and counts the rest.
func (s *Store) takeStock(dir string) {
	s.cache.mu.Lock()
	s.budget.counted.Go(func() {
		s.cache.load(filepath.Join(dir, cacheDir))
		s.cache.mu.Unlock()
		for _, stale := range []string{droppedDir, workDir} {
			left, _ := namesIn(filepath.Join(dir, stale))
			for _, name := range left {
				_ = removeTree(filepath.Join(dir, stale, name))
			}
		}
		used := costOf(filepath.Join(dir, heldDir), filepath.Join(dir, cacheDir)) - fileCost
		free, _ := freeSpace(dir) // without it the budget is half of what is used, and the first write says so
		s.budget.used.Store(used)
		s.budget.size.Store(cmp.Or(s.cfg.Size, (used+free)/2))
		s.trim() // the budget may be smaller than it was
	})
}

// costOf is what the files and folders at some paths count as.
func costOf(paths ...string) (cost int64) {
	seen := map[uint64]bool{} // the files that have several names
	for _, path := range paths {
		_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return fs.SkipDir
			}
			cost += fileCost
			if info, err := entry.Info(); err == nil && !entry.IsDir() {
				file := factsOf(info)
				if !seen[file.inode] {
					cost += file.size
				}
				if file.links > 1 {
					seen[file.inode] = true
				}
			}
			return nil
		})
	}
	return cost
}

// freeSpace is what this user may still write to the disk that a path is on.
func freeSpace(path string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the types differ between systems
}

// Usage is the bytes that the blobs count as, without those of the cache that may go, and the budget.
// Both are zero until the folder is open and counted. It does not wait for the disk.
func (s *Store) Usage() (used, size int64) {
	return max(0, s.budget.used.Load()-s.cache.Spare()), s.budget.size.Load()
}

// NearlyFull reports whether only the last tenth of the budget is left. That is for the work that was taken on already.
func (s *Store) NearlyFull() bool {
	used, size := s.Usage()
	return used > size-size/10
}

// LiftBudget lets a daemon that is stopping write its last things, as far as the disk has room.
func (s *Store) LiftBudget() error {
	if err := s.beginWrite(); err != nil {
		return err
	}
	defer s.endWrite()
	s.budget.size.Store(math.MaxInt64)
	return nil
}

// take counts bytes that are about to be written. It drops from the cache what they need, unless even all would be too little.
func (s *Store) take(bytes int64) error {
	b := &s.budget
	for used := b.used.Load(); bytes <= b.size.Load()-used; used = b.used.Load() {
		if b.used.CompareAndSwap(used, used+bytes) {
			return nil
		}
	}
	b.evicting.Lock()
	defer b.evicting.Unlock()
	if used, size := s.Usage(); bytes > size-used {
		return errOverBudget
	}
	b.used.Add(bytes)
	if !s.trim() {
		b.used.Add(-bytes)
		return errOverBudget
	}
	return nil
}

// trim drops from the cache until the store is within its budget, and reports whether it is.
func (s *Store) trim() bool {
	over := func() bool { return s.budget.used.Load() > s.budget.size.Load() }
	for over() {
		if s.cache.evict() == 0 {
			return !over()
		}
	}
	return true
}

func diskIsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// withRoom repeats a write of about so many bytes while it finds the disk full, and the cache has something to drop.
func (s *Store) withRoom(bytes int64, write func() error) error {
	for {
		err := write()
		if !diskIsFull(err) || !s.evictBytes(bytes) {
			return err
		}
	}
}

// evictBytes drops so much from the cache, or all that may go, and reports whether that was anything.
func (s *Store) evictBytes(bytes int64) (some bool) {
	for bytes > 0 {
		freed := s.cache.evict()
		if freed == 0 {
			break
		}
		bytes, some = bytes-freed, true
	}
	return some
}

// writeError tells a full disk from other troubles.
func (s *Store) writeError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errOverBudget):
		return job.Errorf(job.Overloaded, "the store of %s is full at %s; give it a larger --store-size, or keep jobs for less time",
			s.cfg.Owner, humanize.IBytes(uint64(s.budget.size.Load())))
	case diskIsFull(err):
		return job.Errorf(job.Overloaded, "the disk under the store of %s is full; make room in %s", s.cfg.Owner, s.dir)
	}
	return fmt.Errorf("the store of %s cannot write: %w", s.cfg.Owner, err)
}
