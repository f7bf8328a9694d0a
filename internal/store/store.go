package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
)

// Config says where a store is, and how large it may grow.
type Config struct {
	// Dir is made if need be. If it is empty, the store has a scratch folder, which Close removes unless it was left.
	Dir string
	// Size is the budget in bytes. If it is zero, that is half of what the disk has room for.
	Size int64
	// Owner names the daemon in errors.
	Owner string
}

// Store is a folder of blobs. Its methods may be called from any goroutine, and wait for the disk.
type Store struct {
	cfg    Config
	blobs  blobs
	budget budget

	// layout is held to open or close the folder and to move a holder out of it, and is shared by all that writes to it.
	layout  sync.RWMutex
	dir     string // empty until it is open
	lock    *os.File
	closed  bool
	dropped int
	only    string // the one holder that a scratch folder keeps if it is left; empty for all
}

// New touches no disk. The first write opens the folder.
func New(cfg Config) *Store { return &Store{cfg: cfg} }

// Open opens the folder now, so that a daemon hears at its start of one that it cannot use, and finds what it left there.
func (s *Store) Open() error {
	s.layout.Lock()
	defer s.layout.Unlock()
	if s.closed {
		return job.Errorf(job.Unavailable, "%s has stopped", s.cfg.Owner)
	}
	if s.dir != "" {
		return nil
	}
	if s.cfg.Dir != "" {
		return s.openIn(s.cfg.Dir)
	}
	dir, err := makeScratch()
	if err != nil {
		return err
	}
	return s.openIn(dir)
}

func (s *Store) openIn(dir string) (err error) {
	s.lock, err = openFolder(dir)
	if err == nil {
		s.dir = dir
		s.budget.start(dir, s.cfg.Size)
	}
	return err
}

// Close unlocks the folder.
func (s *Store) Close() error {
	s.layout.Lock()
	defer s.layout.Unlock()
	dir := s.dir
	s.dir, s.closed = "", true
	if dir == "" {
		return nil
	}
	s.budget.counted.Wait()
	if tag, _ := leftFor(dir); s.cfg.Dir == "" && tag == "" {
		return errors.Join(os.RemoveAll(dir), s.lock.Close())
	}
	return errors.Join(s.thin(dir), s.lock.Close())
}

// beginWrite opens the folder if need be. Unless it fails, endWrite must follow.
func (s *Store) beginWrite() error {
	for {
		s.layout.RLock()
		if s.dir != "" {
			s.budget.counted.Wait()
			return nil
		}
		s.layout.RUnlock()
		if err := s.Open(); err != nil {
			return err
		}
	}
}

func (s *Store) endWrite() { s.layout.RUnlock() }

// held is the folder of the holders, or empty if the store is not open.
func (s *Store) held() string {
	s.layout.RLock()
	defer s.layout.RUnlock()
	if s.dir == "" {
		return ""
	}
	return filepath.Join(s.dir, heldDir)
}

// PathOf is a holder's folder, for an error that names it.
func (s *Store) PathOf(holder string) string { return filepath.Join(s.held(), holder) }

// Usage is the bytes that the blobs count as, and the budget. Both are zero until the folder is open and counted.
// It does not wait for the disk.
func (s *Store) Usage() (used, size int64) { return s.budget.used.Load(), s.budget.size.Load() }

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

// Holders lists those that have had a blob since they were last dropped.
func (s *Store) Holders() ([]string, error) {
	held := s.held()
	if held == "" {
		return nil, nil
	}
	return namesIn(held)
}

func namesIn(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

// Drop removes a holder and all its blobs, if there is one.
func (s *Store) Drop(holder string) error {
	if err := checkParts(holder); err != nil {
		return err
	}
	gone, err := s.moveOut(holder)
	if gone == "" {
		return err
	}
	s.blobs.forgetHolder(holder)
	cost := costOf(gone)
	if err := os.RemoveAll(gone); err != nil {
		return err
	}
	s.budget.used.Add(-cost)
	return nil
}

// moveOut takes a holder away in one step, so that no write finds it half removed.
func (s *Store) moveOut(holder string) (gone string, err error) {
	s.layout.Lock()
	defer s.layout.Unlock()
	if s.dir == "" {
		return "", nil
	}
	s.budget.counted.Wait()
	s.dropped++
	gone = filepath.Join(s.dir, droppedDir, strconv.Itoa(s.dropped))
	switch err := os.Rename(filepath.Join(s.dir, heldDir, holder), gone); {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	}
	return gone, nil
}

// writeError tells a full disk from other troubles.
func (s *Store) writeError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errOverBudget):
		return job.Errorf(job.Overloaded, "the store of %s is full at %s; give it a larger --store-size, or keep jobs for less time",
			s.cfg.Owner, humanize.IBytes(uint64(s.budget.size.Load())))
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return job.Errorf(job.Overloaded, "the disk under the store of %s is full; make room in %s", s.cfg.Owner, s.dir)
	}
	return fmt.Errorf("the store of %s cannot write: %w", s.cfg.Owner, err)
}

var errOverBudget = errors.New("over the budget")

// budget counts what the files take.
type budget struct {
	used, size atomic.Int64
	counted    sync.WaitGroup // writes wait for the first count, and a daemon's start does not
}

func (b *budget) start(dir string, size int64) {
	b.counted.Go(func() {
		left, _ := namesIn(filepath.Join(dir, droppedDir)) // by a daemon that died while it removed them
		for _, name := range left {
			_ = os.RemoveAll(filepath.Join(dir, droppedDir, name))
		}
		used := costOf(filepath.Join(dir, heldDir))
		free, _ := freeSpace(dir) // without it the budget is half of what is used, and the first write says so
		b.used.Store(used)
		b.size.Store(cmp.Or(size, (used+free)/2))
	})
}

func (b *budget) take(bytes int64) error {
	used := b.used.Add(bytes)
	if used > b.size.Load() {
		b.used.Add(-bytes)
		return errOverBudget
	}
	return nil
}
