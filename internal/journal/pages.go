package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"

	"go.etcd.io/bbolt"
)

// The layout of bolt's file, which is in the machine's byte order.
const (
	pageHeaderSize = 16 // id (8), flags (2), count (2), further pages (4)
	elementSize    = 16 // branch: offset, key size (4 each), child (8); leaf: flags, offset, key size, value size (4 each)
	metaSize       = 56 // followed by its FNV-1a hash
	branchPage     = 1
	leafPage       = 2
)

var native = binary.NativeEndian

// checkPages finds the damage that bolt would not report. Given a bad header it
// silently goes back one commit, and given a bad tree it panics on a goroutine of
// its own, where nothing can recover.
func checkPages(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it is missing")
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	w := pageWalk{file: file, seen: map[uint64]bool{}}
	for i := range uint64(2) {
		meta, err := w.read(i*w.pageSize+pageHeaderSize, metaSize+8)
		if err != nil {
			return err
		}
		hash := fnv.New64a()
		hash.Write(meta[:metaSize])
		if hash.Sum64() != native.Uint64(meta[metaSize:]) {
			return errors.New("its header is garbled")
		}
		w.pageSize = uint64(native.Uint32(meta[8:]))
		w.pages = max(w.pages, native.Uint64(meta[40:]))
	}
	if uint64(info.Size()) < w.pages*w.pageSize {
		return errTruncated
	}

	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: 1})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if err := w.visit(uint64(tx.Cursor().Bucket().Root())); err != nil {
			return err
		}
		return tx.ForEach(func(_ []byte, b *bbolt.Bucket) error {
			if b.Root() == 0 { // small enough to live in its parent's page
				return nil
			}
			return w.visit(uint64(b.Root()))
		})
	})
}

var errTruncated = errors.New("it is cut short")

type pageWalk struct {
	file            *os.File
	pageSize, pages uint64
	seen            map[uint64]bool
}

func (w *pageWalk) read(offset, size uint64) ([]byte, error) {
	b := make([]byte, size)
	if _, err := w.file.ReadAt(b, int64(offset)); err != nil {
		return nil, fmt.Errorf("%w: %w", errTruncated, err)
	}
	return b, nil
}

// visit checks that a page and those below it are used once, and packed as bolt packs them.
func (w *pageWalk) visit(id uint64) error {
	garbled := fmt.Errorf("page %d is garbled", id)
	header, err := w.read(id*w.pageSize, pageHeaderSize)
	if err != nil {
		return garbled
	}
	kind, count, span := native.Uint16(header[8:]), uint64(native.Uint16(header[10:])), uint64(native.Uint32(header[12:]))+1
	if native.Uint64(header) != id || kind != branchPage && kind != leafPage || count == 0 || id+span > w.pages {
		return garbled
	}
	for page := id; page < id+span; page++ {
		if w.seen[page] {
			return garbled
		}
		w.seen[page] = true
	}
	elements, err := w.read(id*w.pageSize+pageHeaderSize, count*elementSize)
	if err != nil {
		return garbled
	}
	end := count * elementSize
	for at := uint64(0); at < count*elementSize; at += elementSize {
		field := func(i uint64) uint64 { return uint64(native.Uint32(elements[at+4*i:])) }
		offset, size := field(1), field(2)+field(3)
		if kind == branchPage {
			offset, size = field(0), field(1)
			if err := w.visit(native.Uint64(elements[at+8:])); err != nil {
				return err
			}
		}
		if at+offset != end || pageHeaderSize+end+size > span*w.pageSize {
			return garbled
		}
		end += size
	}
	return nil
}
