package store

import (
	"io/fs"
	"os"
	"path/filepath"
)

// WorkDir makes an empty folder for a task, and returns its absolute path. What is in it does not count against the budget.
// Those that a killed daemon has left go when the store is next opened.
func (s *Store) WorkDir() (dir string, remove func(), err error) {
	if err := s.beginWrite(); err != nil {
		return "", nil, err
	}
	defer s.endWrite()
	parent, err := filepath.Abs(filepath.Join(s.dir, workDir))
	if err == nil {
		err = s.withRoom(fileCost, func() (err error) {
			dir, err = os.MkdirTemp(parent, "")
			return err
		})
	}
	if err != nil {
		return "", nil, s.writeError(err)
	}
	return dir, func() { s.removeWorkDir(dir) }, nil
}

// removeWorkDir also finishes what Close could not do while the task was still writing.
func (s *Store) removeWorkDir(dir string) {
	_ = removeTree(dir)
	s.layout.RLock()
	defer s.layout.RUnlock()
	if s.removed != "" {
		_ = removeTree(s.removed)
	}
}

// removeTree also removes folders that a task has made read-only. It follows no link.
func removeTree(path string) error {
	if err := os.RemoveAll(path); err == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, dirMode)
		}
		return nil
	})
	return os.RemoveAll(path)
}
