package store

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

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
	uses   uses
	budget budget
	cache  Cache

	// linking is held to change how many names a file has, so that its bytes are counted once.
	linking sync.Mutex
	// damagedFiles has the inodes of those in which a read has found damage.
	damagedFiles sync.Map

	// layout is held to open or close the folder and to move a holder out of it, and is shared by all that writes to it.
	layout  sync.RWMutex
	dir     string // empty until it is open
	lock    *os.File
	closed  bool
	removed string // the scratch folder, once Close has tried to remove it
	dropped int
	only    string // the one holder that a scratch folder keeps if it is left; empty for all
}

// New touches no disk. The first write opens the folder.
func New(cfg Config) *Store {
	s := &Store{cfg: cfg}
	s.cache.store = s
	return s
}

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
		s.takeStock(dir)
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
		s.removed = dir
		return errors.Join(removeTree(dir), s.unlock())
	}
	return errors.Join(s.thin(dir), s.unlock())
}

// unlock does not rely on closing, since a child that is being started may share the file for a moment.
func (s *Store) unlock() error {
	return errors.Join(unix.Flock(int(s.lock.Fd()), unix.LOCK_UN), s.lock.Close())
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
	s.uses.forgetHolder(holder)
	names, err := namesIn(gone)
	for _, name := range names {
		err = cmp.Or(err, s.removeFile(filepath.Join(gone, name)))
	}
	if err = cmp.Or(err, os.Remove(gone)); err != nil {
		return err
	}
	s.budget.used.Add(-fileCost)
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
