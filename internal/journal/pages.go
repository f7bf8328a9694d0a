package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
)

// The layout of bolt's file, which is in the machine's byte order.
const (
	pageHeaderSize = 16 // id (8), flags (2), count (2), further pages (4)
	elementSize    = 16 // branch: offset, key size (4 each), child (8); leaf: flags, offset, key size, value size (4 each)
	metaSize       = 56 // followed by its FNV-1a hash
	bucketSize     = 16 // root page (8), sequence (8); with no root, the bucket's only page follows
	bucketFlag     = 1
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
	var root, commit uint64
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
		if n := native.Uint64(meta[48:]); n >= commit {
			root, w.pages, commit = native.Uint64(meta[16:]), native.Uint64(meta[40:]), n
		}
	}
	if uint64(info.Size()) < w.pages*w.pageSize {
		return errTruncated
	}
	return w.visit(root)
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

func garbled(page uint64) error { return fmt.Errorf("page %d is garbled", page) }

// visit checks a page and those below it, each of which may be used only once.
func (w *pageWalk) visit(id uint64) error {
	header, err := w.read(id*w.pageSize, pageHeaderSize)
	if err != nil {
		return garbled(id)
	}
	span := uint64(native.Uint32(header[12:])) + 1
	if native.Uint64(header) != id || native.Uint16(header[10:]) == 0 || id >= w.pages || id+span > w.pages {
		return garbled(id)
	}
	for page := id; page < id+span; page++ {
		if w.seen[page] {
			return garbled(id)
		}
		w.seen[page] = true
	}
	page, err := w.read(id*w.pageSize, span*w.pageSize)
	if err != nil {
		return err
	}
	_, err = w.visitElements(id, page)
	return err
}

// visitElements checks that a page is packed as bolt packs it, and returns how much of it is used.
func (w *pageWalk) visitElements(id uint64, page []byte) (end uint64, err error) {
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	end = pageHeaderSize + count*elementSize
	if kind != branchPage && kind != leafPage || end > uint64(len(page)) {
		return 0, garbled(id)
	}
	for i := range count {
		at := pageHeaderSize + i*elementSize
		field := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
		offset, keySize, valueSize := field(1), field(2), field(3)
		if kind == branchPage {
			offset, keySize, valueSize = field(0), field(1), 0
		}
		if at+offset != end || end+keySize+valueSize > uint64(len(page)) {
			return 0, garbled(id)
		}
		end += keySize + valueSize
		if kind == branchPage {
			err = w.visit(native.Uint64(page[at+8:]))
		} else if field(0)&bucketFlag != 0 {
			err = w.visitBucket(id, page[end-valueSize:end])
		}
		if err != nil {
			return 0, err
		}
	}
	return end, nil
}

func (w *pageWalk) visitBucket(id uint64, value []byte) error {
	if len(value) == bucketSize {
		return w.visit(native.Uint64(value))
	}
	if len(value) < bucketSize+pageHeaderSize || native.Uint64(value) != 0 {
		return garbled(id)
	}
	end, err := w.visitElements(id, value[bucketSize:])
	if err == nil && bucketSize+end != uint64(len(value)) {
		return garbled(id)
	}
	return err
}
