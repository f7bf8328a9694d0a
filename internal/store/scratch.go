package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	scratchPrefix = "harrier-store-"
	// leftFile marks a scratch folder that waits for its daemon's restart. It has a tag, and the Unix time at which the wait ends.
	leftFile = "LEFT"
)

// scratchParent avoids /tmp, which is often in memory.
func scratchParent() string { return cmp.Or(os.Getenv("TMPDIR"), "/var/tmp") }

// makeScratch makes a folder for one daemon's life, and removes those that nobody will come back for.
func makeScratch() (string, error) {
	for _, dir := range scratchFolders() {
		if _, until := leftFor(dir); time.Now().After(until) {
			removeUnlessInUse(dir)
		}
	}
	dir, err := os.MkdirTemp(scratchParent(), scratchPrefix)
	if err != nil {
		return "", fmt.Errorf("no folder for the store can be made (%w); name one with --store-dir, or set TMPDIR", err)
	}
	return dir, nil
}

// scratchFolders is those of this user. It leaves out any that has yet to be locked: its format is written under the lock.
func scratchFolders() (dirs []string) {
	names, _ := namesIn(scratchParent()) // making a folder will say what is wrong
	for _, name := range names {
		dir := filepath.Join(scratchParent(), name)
		if strings.HasPrefix(name, scratchPrefix) && isOwn(dir, unix.S_IFDIR) && isOwn(filepath.Join(dir, formatFile), unix.S_IFREG) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// isOwn follows no link.
func isOwn(path string, kind uint32) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && uint32(stat.Mode)&unix.S_IFMT == kind && int(stat.Uid) == os.Geteuid() //nolint:unconvert // the types differ between systems
}

// removeUnlessInUse looks at the mark again under the lock, since the folder's daemon may have left it just now.
func removeUnlessInUse(dir string) {
	lock, err := os.Open(dir)
	if err != nil {
		return
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return
	}
	if _, until := leftFor(dir); time.Now().After(until) {
		_ = removeTree(dir)
	}
}

// leftFor is empty for a folder that was not left on purpose.
func leftFor(dir string) (tag string, until time.Time) {
	var seconds int64
	mark, _ := os.ReadFile(filepath.Join(dir, leftFile))
	if _, err := fmt.Sscan(string(mark), &tag, &seconds); err != nil {
		return "", time.Time{}
	}
	return tag, time.Unix(seconds, 0)
}

// Leave has a scratch folder outlast Close, for a store that asks for the same tag before the given time. The tag is one word.
// It returns the folder.
func (s *Store) Leave(tag string, until time.Time) (string, error) {
	if err := s.beginWrite(); err != nil {
		return "", err
	}
	defer s.endWrite()
	if s.cfg.Dir != "" {
		return s.dir, nil
	}
	return s.dir, s.writeError(writeFile(filepath.Join(s.dir, leftFile), fmt.Appendln(nil, tag, until.Unix()), true))
}

// LeaveOnly has Close remove the cache and all other holders from a scratch folder that is left.
func (s *Store) LeaveOnly(holder string) {
	s.layout.Lock()
	defer s.layout.Unlock()
	if s.cfg.Dir == "" {
		s.only = holder
	}
}

func (s *Store) thin(dir string) error {
	if s.only == "" {
		return nil
	}
	holders, err := namesIn(filepath.Join(dir, heldDir))
	for _, holder := range holders {
		if holder != s.only {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, heldDir, holder)))
		}
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(dir, cacheDir)))
}

// Reclaim opens the scratch folder that was left with a tag, if there is one. It must come before any write.
// The folder still outlasts Close, until Settle.
func (s *Store) Reclaim(tag string) error {
	s.layout.Lock()
	defer s.layout.Unlock()
	if s.cfg.Dir != "" {
		return nil
	}
	for _, dir := range scratchFolders() {
		if left, _ := leftFor(dir); left == tag {
			return s.openIn(dir)
		}
	}
	return nil
}

// Settle undoes Leave.
func (s *Store) Settle() error {
	s.layout.RLock()
	defer s.layout.RUnlock()
	if s.dir == "" {
		return nil
	}
	if err := os.Remove(filepath.Join(s.dir, leftFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
