package store

import (
	"cmp"
	"container/list"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harrier-sched/harrier/internal/job"
)

// Cache is the blobs that a store has by their content. When the store needs room, those that were used least recently go,
// unless they are pinned or a holder has a link to them. It touches no disk until something is put into it.
type Cache struct {
	store  *Store
	spare  atomic.Int64 // what the idle entries count as
	pinned atomic.Int64

	// mu is not held across work on the disk, except while a store that has just been opened lists its cache.
	mu       sync.Mutex
	dir      string
	serial   int64 // names the newest file. No name is used twice, so a removal cannot hit a blob that has come again.
	entries  map[job.Blob]*entry
	byInode  map[uint64]*entry
	idle     list.List // of the entries that may go, the next one first
	arriving map[job.Blob]*arrival
}

// entry is a whole blob in the cache.
type entry struct {
	blob    job.Blob
	path    string
	inode   uint64
	pins    int
	linked  bool          // a holder has the same file, so removing this one would make no room
	idle    *list.Element // nil unless it may go
	sound   atomic.Int64  // the file's time of change when its bytes were last known to be right
	tenants []string      // to whom it is shown
}

func (e *entry) cost() int64 { return e.blob.Size + sumsSize(e.blob.Size) + 2*fileCost }

// Cache is the store's cache.
func (s *Store) Cache() *Cache { return &s.cache }

// load lists what an earlier daemon has left, oldest first, and removes what is incomplete. It needs the lock.
func (c *Cache) load(dir string) {
	c.dir, c.entries, c.byInode, c.arriving = dir, map[job.Blob]*entry{}, map[uint64]*entry{}, map[job.Blob]*arrival{}
	names, _ := namesIn(dir) // the first write will say what is wrong
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	whole := map[string]bool{}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if serial, err := strconv.ParseInt(name, 10, 64); err == nil {
			c.serial = max(c.serial, serial)
			if e, err := readEntry(path); err == nil && c.entries[e.blob] == nil {
				c.insert(e)
				whole[name] = true
			}
		}
		if !whole[strings.TrimSuffix(name, sumSuffix)] {
			_ = os.Remove(path)
		}
	}
}

func readEntry(path string) (*entry, error) {
	data, err := os.ReadFile(path + sumSuffix)
	if err != nil {
		return nil, err
	}
	sums, err := parseSums(data)
	if err != nil {
		return nil, err
	}
	file, err := statFile(path)
	if err == nil && file.size != sums.info().Size {
		err = errCutShort
	}
	return &entry{blob: sums.info().blob(), path: path, inode: file.inode, linked: file.links > 1}, err
}

// newPath names a file that the cache does not have yet.
func (c *Cache) newPath() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serial++
	return filepath.Join(c.dir, strconv.FormatInt(c.serial, 10))
}

func (c *Cache) insert(e *entry) {
	c.entries[e.blob], c.byInode[e.inode] = e, e
	c.requeue(e)
}

// forget takes an entry out of the lists. Its files must be removed next, without the lock.
func (c *Cache) forget(e *entry) {
	delete(c.entries, e.blob)
	delete(c.byInode, e.inode)
	c.requeue(e)
}

// requeue makes an entry the last to go, if it may go at all.
func (c *Cache) requeue(e *entry) {
	if e.idle != nil {
		c.idle.Remove(e.idle)
		e.idle = nil
		c.spare.Add(-e.cost())
	}
	if e.pins == 0 && !e.linked && c.entries[e.blob] == e {
		e.idle = c.idle.PushBack(e)
		c.spare.Add(e.cost())
	}
}

// Pin keeps a blob, if the cache has all of it, until unpin is first called. Neither waits for the disk.
func (c *Cache) Pin(blob job.Blob) (unpin func(), ok bool) {
	e, unpin := c.pin(blob)
	return unpin, e != nil
}

func (c *Cache) pin(blob job.Blob) (_ *entry, unpin func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[blob]
	if e == nil {
		return nil, func() {}
	}
	return e, c.hold(e)
}

// hold pins an entry. It needs the lock, and unpin takes that.
func (c *Cache) hold(e *entry) (unpin func()) {
	e.pins++
	if e.pins == 1 {
		c.pinned.Add(e.blob.Size)
	}
	c.requeue(e)
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.pins--
		if e.pins == 0 {
			c.pinned.Add(-e.blob.Size)
		}
		c.requeue(e)
	})
}

// admit lists and pins a blob whose files are complete. If the cache has got that blob meanwhile, those files are removed.
func (c *Cache) admit(e *entry) (unpin func()) {
	c.mu.Lock()
	if c.entries[e.blob] == nil {
		c.insert(e)
	}
	kept := c.entries[e.blob]
	unpin = c.hold(kept)
	c.mu.Unlock()
	if kept != e {
		c.removeFiles(e.path)
	}
	return unpin
}

// Pinned is the bytes of the blobs that are pinned or arriving.
func (c *Cache) Pinned() int64 { return c.pinned.Load() }

// Spare is what the blobs that may go count as. The store's Usage leaves them out.
func (c *Cache) Spare() int64 { return c.spare.Load() }

func (c *Cache) missing(blob job.Blob) error {
	return job.Errorf(job.NotFound, "the store of %s has no blob %s of %d bytes", c.store.cfg.Owner, blob.Ref, blob.Size)
}

// Open reads a blob, which is pinned until it is closed. One that the cache does not have whole is [job.NotFound].
// One that proves to be damaged leaves the cache, so that it can be put there again.
func (c *Cache) Open(blob job.Blob) (io.ReadSeekCloser, error) {
	e, unpin := c.pin(blob)
	if e == nil {
		return nil, c.missing(blob)
	}
	name := BlobIn(cacheDir, blob.Ref)
	b, err := c.store.openPath(name, e.path)
	if err == nil && b.info.blob() != blob {
		err = errors.Join(c.store.damaged(name, errors.New("its checksums are missing")), b.file.Close())
	}
	if errors.Is(err, ErrDamaged) || errors.Is(err, job.NotFound) {
		c.dropIf(func() *entry { return e })
	}
	if err != nil {
		unpin()
		return nil, err
	}
	return &reader{store: c.store, name: name, opened: b, unpin: unpin}, nil
}

// Discard removes a blob, unless it is pinned.
func (c *Cache) Discard(blob job.Blob) {
	c.dropIf(func() *entry {
		if e := c.entries[blob]; e != nil && e.pins == 0 {
			return e
		}
		return nil
	})
}

// dropIf removes the entry that a function chooses under the lock, if any.
func (c *Cache) dropIf(choose func() *entry) {
	if e := c.takeOut(choose); e != nil && c.store.beginWrite() == nil {
		defer c.store.endWrite()
		c.removeFiles(e.path)
	}
}

func (c *Cache) takeOut(choose func() *entry) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := choose()
	if e == nil || c.entries[e.blob] != e {
		return nil
	}
	c.forget(e)
	return e
}

// Shed makes so much room on the disk as far as it can, and reports whether it made any.
func (c *Cache) Shed(bytes int64) bool {
	if c.Spare() == 0 || c.store.beginWrite() != nil {
		return false
	}
	defer c.store.endWrite()
	return c.store.evictBytes(bytes)
}

// evict removes the idle entry that was used least recently, and returns what it counted as, or zero. It is part of a write.
func (c *Cache) evict() int64 {
	e := c.takeOut(func() *entry {
		if next := c.idle.Front(); next != nil {
			return next.Value.(*entry)
		}
		return nil
	})
	if e == nil {
		return 0
	}
	c.removeFiles(e.path)
	return e.cost()
}

// removeFiles is part of a write. A file that cannot be removed goes on counting.
func (c *Cache) removeFiles(path string) {
	_ = c.store.removeFile(path + sumSuffix)
	_ = c.store.removeFile(path)
}
