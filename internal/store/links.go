package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/harrier-sched/harrier/internal/job"
)

// A blob that is in the cache and with holders is one file with several names. Its bytes count once, until the last name goes.

// hardLink is replaced by tests.
var hardLink = os.Link

type fileFacts struct {
	size         int64
	inode, links uint64
	modified     int64
}

func factsOf(info fs.FileInfo) fileFacts {
	stat := info.Sys().(*syscall.Stat_t)
	return fileFacts{size: info.Size(), inode: stat.Ino, links: uint64(stat.Nlink), modified: info.ModTime().UnixNano()} //nolint:unconvert // the types differ between systems
}

func statFile(path string) (fileFacts, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return fileFacts{}, err
	}
	return factsOf(info), nil
}

// LinkTo gives a holder a blob of the cache as a finished one, without copying it. It is safe to repeat,
// and replaces a copy that was found damaged.
// [Store.Finish] then makes it outlast a crash of the machine.
func (c *Cache) LinkTo(blob job.Blob, to Name) error {
	e, unpin := c.pin(blob)
	defer unpin()
	if e == nil {
		return c.missing(blob)
	}
	s := c.store
	err := s.change(to, func(path string) (int64, error) {
		if there, err := readEntry(path); err == nil && there.blob == blob && !s.knownDamaged(there.inode) {
			return -1, nil
		}
		err := errors.Join(s.removeFile(path), s.removeFile(path+sumSuffix))
		if err == nil {
			s.makeHolder(filepath.Dir(path))
			err = s.linkBlob(e.path, path)
		}
		return -1, s.writeError(err)
	})
	if errors.Is(err, fs.ErrNotExist) {
		c.dropIf(func() *entry { return e })
		return c.missing(blob)
	}
	return err
}

// LinkFrom puts a holder's finished blob into the cache, without copying it.
func (c *Cache) LinkFrom(from Name, blob job.Blob) error {
	unpin, has := c.Pin(blob)
	unpin()
	if has {
		return nil
	}
	s := c.store
	if info, err := s.Stat(from); err != nil {
		return err
	} else if info.blob() != blob {
		return c.missing(blob)
	}
	return s.change(from, func(held string) (int64, error) {
		path := c.newPath()
		if file, err := statFile(held); err == nil && s.knownDamaged(file.inode) {
			return -1, s.damaged(from, errors.New("a read of it has failed"))
		}
		if err := s.linkBlob(held, path); err != nil {
			return -1, s.writeError(err)
		}
		e, err := readEntry(path)
		if err != nil {
			c.removeFiles(path)
			return -1, s.damaged(from, err)
		}
		c.admit(e)()
		return -1, nil
	})
}

// linkBlob links the checksums first, since without them a reader would take the blob for one that is growing.
func (s *Store) linkBlob(from, to string) error {
	err := s.withRoom(fileCost, func() error { return s.link(from+sumSuffix, to+sumSuffix) })
	if err == nil {
		err = s.withRoom(fileCost, func() error { return s.link(from, to) })
	}
	if err != nil {
		_ = s.removeFile(to + sumSuffix)
	}
	return err
}

// link may pass the budget by a little. It copies where the file system has no links, or no more for this file.
func (s *Store) link(from, to string) error {
	s.linking.Lock()
	err := hardLink(from, to)
	if err == nil {
		s.budget.used.Add(fileCost)
		if file, err := statFile(to); err == nil {
			s.cache.noteLinks(file.inode, file.links)
		}
	}
	s.linking.Unlock()
	if err == nil || errors.Is(err, fs.ErrNotExist) || diskIsFull(err) {
		return err
	}
	return s.copyFile(from, to)
}

func (s *Store) copyFile(from, to string) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	info, err := original.Stat()
	if err == nil {
		err = s.take(fileCost + info.Size())
	}
	if err != nil {
		return err
	}
	temporary := s.cache.newPath()
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err == nil {
		_, err = io.Copy(f, original)
		err = errors.Join(err, f.Close())
	}
	if err == nil {
		err = os.Rename(temporary, to)
	}
	if err != nil {
		_ = os.Remove(temporary)
		s.budget.used.Add(-fileCost - info.Size())
	}
	return err
}

// removeFile takes away one name of a file, if it is there.
func (s *Store) removeFile(path string) error {
	s.linking.Lock()
	file, err := statFile(path)
	if err == nil && file.links > 1 {
		defer s.linking.Unlock()
		file.size = 0
	} else {
		s.damagedFiles.Delete(file.inode)
		s.linking.Unlock() // freeing the bytes may take long
	}
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	s.budget.used.Add(-fileCost - file.size)
	if file.links > 1 {
		s.cache.noteLinks(file.inode, file.links-1)
	}
	return nil
}

// noteLinks takes how many names a file now has.
func (c *Cache) noteLinks(inode, links uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.byInode[inode]; e != nil {
		e.linked = links > 1
		c.requeue(e)
	}
}
