package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// PastAnyEnd is the offset at which a read gives only how a blob stands.
const PastAnyEnd = 1 << 62

// ErrDamaged is in the error for a blob whose bytes are not those that were finished.
var ErrDamaged = errors.New("damaged")

func (s *Store) damaged(name Name, cause error) error {
	return fmt.Errorf("the blob %s in the store of %s is %w: %w", name, s.cfg.Owner, ErrDamaged, cause)
}

// foundDamaged takes the error of a read. If the cache has the same file, it drops that, pinned or not, so that the blob can come again.
func (s *Store) foundDamaged(name Name, file *os.File, cause error) error {
	switch {
	case errors.Is(cause, fs.ErrClosed):
		return cause
	case errors.Is(cause, io.EOF):
		cause = errCutShort
	}
	if info, err := file.Stat(); err == nil && factsOf(info).links > 0 {
		inode := factsOf(info).inode
		s.damagedFiles.Store(inode, true)
		s.cache.dropIf(func() *entry { return s.cache.byInode[inode] })
	}
	return s.damaged(name, cause)
}

func (s *Store) knownDamaged(inode uint64) bool {
	_, known := s.damagedFiles.Load(inode)
	return known
}

// opened is a blob as it stood at one moment.
type opened struct {
	file *os.File
	sums sums // nil while it grows
	info Info
}

// readSums is nil for a blob that is not finished.
func (s *Store) readSums(name Name, path string) (sums, error) {
	data, err := os.ReadFile(path + sumSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	sums, err := parseSums(data)
	if err != nil {
		return nil, s.damaged(name, err)
	}
	return sums, nil
}

func (s *Store) open(name Name) (b opened, err error) {
	if err := checkParts(name.Holder, name.Blob); err != nil {
		return b, err
	}
	held := s.held()
	if held == "" {
		return b, s.missing(name)
	}
	return s.openPath(name, filepath.Join(held, name.Holder, name.Blob))
}

func (s *Store) missing(name Name) error {
	return job.Errorf(job.NotFound, "the store of %s has no blob %s", s.cfg.Owner, name)
}

func (s *Store) openPath(name Name, path string) (b opened, err error) {
	if b.sums, err = s.readSums(name, path); err != nil {
		return b, err
	}
	b.file, err = os.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return b, s.missing(name)
	case err != nil:
		return b, err
	case b.sums != nil:
		b.info = b.sums.info()
		return b, nil
	}
	stat, err := b.file.Stat()
	if err != nil {
		return b, errors.Join(err, b.file.Close())
	}
	b.info.Size = stat.Size()
	return b, nil
}

// Stat is how a blob stands. One that is not there is [job.NotFound].
func (s *Store) Stat(name Name) (Info, error) {
	b, err := s.open(name)
	if err != nil {
		return Info{}, err
	}
	return b.info, b.file.Close()
}

// Read gives a blob's bytes from an offset to the end of that block, or as many as there are. If there are none
// yet, or no such blob, it waits for so long for a change. Bytes of a finished blob are checked first.
func (s *Store) Read(ctx context.Context, name Name, offset int64, wait time.Duration) ([]byte, Info, error) {
	if offset < 0 {
		return nil, Info{}, job.Errorf(job.Invalid, "the offset %d is negative", offset)
	}
	if wait <= 0 {
		return s.readNow(name, offset)
	}
	u := s.uses.acquire(name)
	defer s.uses.release(name, u)
	changed := s.uses.nextChange(u)
	data, info, err := s.readNow(name, offset)
	if len(data) > 0 || info.Finished() || err != nil && !errors.Is(err, job.NotFound) {
		return data, info, err
	}
	select {
	case <-changed:
	case <-time.After(wait):
	case <-ctx.Done():
		return nil, info, ctx.Err()
	}
	return s.readNow(name, offset)
}

func (s *Store) readNow(name Name, offset int64) ([]byte, Info, error) {
	b, err := s.open(name)
	if err != nil {
		return nil, Info{}, err
	}
	defer b.file.Close()
	if offset >= b.info.Size {
		return nil, b.info, nil
	}
	number, from := offset/BlockSize, offset
	if b.sums != nil {
		from = number * BlockSize
	}
	block := make([]byte, min(b.info.Size, (number+1)*BlockSize)-from)
	if b.sums != nil {
		err = b.check(number, block)
	} else {
		_, err = b.file.ReadAt(block, from)
	}
	if err != nil {
		return nil, b.info, s.foundDamaged(name, b.file, err)
	}
	return block[offset-from:], b.info, nil
}

// Growing lists, from memory, a holder's unfinished blobs that were appended to since the store was opened.
func (s *Store) Growing(holder string) (entries []Entry) {
	for blob, size := range s.uses.growingOf(holder) {
		entries = append(entries, Entry{blob, Info{Size: size}})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Blob, b.Blob) })
	return entries
}

// Grows reports whether Growing would list a blob.
func (s *Store) Grows(name Name) bool { return s.uses.grows(name) }

// List is a holder's blobs whose names start with a prefix, in order. It leaves out those that cannot be read.
func (s *Store) List(holder, prefix string) (entries []Entry, err error) {
	held := s.held()
	if err := checkParts(holder); err != nil || held == "" {
		return nil, err
	}
	names, err := namesIn(filepath.Join(held, holder))
	slices.Sort(names)
	for _, blob := range names {
		if !strings.HasPrefix(blob, prefix) || strings.Contains(blob, ".") {
			continue
		}
		if info, err := s.Stat(Name{holder, blob}); err == nil {
			entries = append(entries, Entry{blob, info})
		}
	}
	return entries, err
}
