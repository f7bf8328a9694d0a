package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/harrier-sched/harrier/internal/job"
)

// change runs a function that has a blob to itself. It gets the blob's path, and returns the blob's size if that still grows, or -1.
func (s *Store) change(name Name, do func(path string) (growing int64, err error)) error {
	if err := checkParts(name.Holder, name.Blob); err != nil {
		return err
	}
	u := s.uses.acquire(name)
	defer s.uses.release(name, u)
	u.writing.Lock()
	defer u.writing.Unlock()
	if err := s.beginWrite(); err != nil {
		return err
	}
	defer s.endWrite()
	size, err := do(filepath.Join(s.dir, heldDir, name.Holder, name.Blob))
	if err == nil {
		s.uses.noteChange(name, u, size)
	}
	return err
}

// Append writes as much of some data, which belongs at an offset, as lies beyond the blob's end. So it is safe to repeat.
// It makes the blob if there is none. It writes nothing if that would leave a gap, or if the blob is finished:
// the Info says where to go on. A full store refuses with [job.Overloaded].
func (s *Store) Append(name Name, offset int64, data []byte) (info Info, err error) {
	if offset < 0 {
		return Info{}, job.Errorf(job.Invalid, "the offset %d is negative", offset)
	}
	err = s.change(name, func(path string) (int64, error) {
		sums, err := s.readSums(name, path)
		if sums != nil {
			info = sums.info()
			if _, err = os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				return -1, err
			}
			info, err = Info{}, s.removeFile(path+sumSuffix) // they have outlived their bytes
		}
		if err != nil {
			return 0, err
		}
		info.Size, err = s.appendTo(path, offset, data)
		return info.Size, s.writeError(err)
	})
	return info, err
}

func (s *Store) appendTo(path string, offset int64, data []byte) (size int64, err error) {
	f, err := s.openToWrite(path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	stat, err := f.Stat()
	if err != nil {
		return 0, err
	}
	size = stat.Size()
	if offset > size || int64(len(data)) <= size-offset {
		return size, nil
	}
	data = data[size-offset:]
	if err := s.take(int64(len(data))); err != nil {
		return size, err
	}
	var n int
	err = s.withRoom(int64(len(data)), func() error {
		more, err := f.WriteAt(data[n:], size+int64(n))
		n += more
		return err
	})
	if stat, failure := f.Stat(); err != nil && failure == nil { // a write that fails may not say how far it got
		n = int(stat.Size() - size)
	}
	s.budget.used.Add(int64(n - len(data)))
	return size + int64(n), err
}

func (s *Store) openToWrite(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err := s.take(fileCost); err != nil {
		return nil, err
	}
	err = s.withRoom(fileCost, func() (err error) {
		s.makeHolder(filepath.Dir(path))
		f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fileMode)
		return err
	})
	if err != nil {
		s.budget.used.Add(-fileCost)
	}
	return f, err
}

// makeHolder makes a holder's folder if need be. If that fails, so will what is put into it.
func (s *Store) makeHolder(dir string) {
	if s.withRoom(fileCost, func() error { return os.Mkdir(dir, dirMode) }) == nil {
		s.budget.used.Add(fileCost)
	}
}

// Finish makes a blob immutable, unless it is already. With sync it also outlasts a crash of the machine.
// If the blob is a copy, want is the original's Info; a copy that differs is removed, so that it can be made again.
func (s *Store) Finish(name Name, want Info, sync bool) (info Info, err error) {
	// The blob is read through before any lock is taken, since that may take long.
	sums, err := s.sumsFor(name)
	if err != nil {
		return Info{}, err
	}
	info = sums.info()
	if want.Finished() && info != want {
		return Info{}, errors.Join(s.damaged(name, errors.New("it differs from what was sent")), s.Remove(name))
	}
	if sync {
		err = s.writeError(syncPath(filepath.Join(s.held(), name.Holder, name.Blob)))
	}
	if err == nil {
		err = s.change(name, func(path string) (int64, error) { return -1, s.writeError(s.writeSums(path, sums, sync)) })
	}
	if errors.Is(err, errGrown) {
		return s.Finish(name, want, sync)
	}
	return info, err
}

// sumsFor is those that a blob has, or would have if it were finished now.
func (s *Store) sumsFor(name Name) (sums, error) {
	b, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer b.file.Close()
	if b.sums != nil {
		return b.sums, nil
	}
	return sumsOf(b.file, b.info.Size)
}

var errGrown = errors.New("the blob has grown")

// writeSums may pass the budget by a little, so that what was accepted can always be finished.
func (s *Store) writeSums(path string, sums sums, sync bool) error {
	stat, err := os.Stat(path)
	if err != nil {
		return err
	}
	if _, err = os.Stat(path + sumSuffix); err == nil {
		if sync {
			err = syncPath(path + sumSuffix)
		}
	} else if stat.Size() != sums.info().Size {
		return errGrown
	} else {
		err = s.addSums(path, sums, sync)
	}
	if err == nil && sync {
		holder := filepath.Dir(path)
		err = errors.Join(syncPath(holder), syncPath(filepath.Dir(holder)))
	}
	return err
}

func (s *Store) addSums(path string, sums sums, sync bool) error {
	temporary := path + ".new"
	err := s.withRoom(fileCost, func() error { return writeFile(temporary, sums, sync) })
	if err == nil {
		err = os.Rename(temporary, path+sumSuffix)
	}
	if err != nil {
		_ = os.Remove(temporary)
		return err
	}
	s.budget.used.Add(fileCost + int64(len(sums)))
	return nil
}

// Remove takes one blob away, if it is there.
func (s *Store) Remove(name Name) error {
	if s.held() == "" {
		return nil
	}
	return s.change(name, func(path string) (int64, error) {
		// The bytes go first. Without their checksums, a reader would take damaged ones for a blob that is growing.
		for _, file := range []string{path, path + sumSuffix} {
			if err := s.removeFile(file); err != nil {
				return 0, err
			}
		}
		return -1, nil
	})
}
