package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/harrier-sched/harrier/internal/job"
)

var errCutShort = errors.New("its file is cut short")

// reader is a finished blob as a stream. It checks each block before it gives out any of it, and keeps no buffer.
type reader struct {
	opened
	store *Store
	name  Name
	unpin func()

	offset  int64
	checked int64 // one more than the number of the block that was checked last
}

// OpenBlob reads a holder's finished blob. One that is not there, or still grows, is [job.NotFound].
func (s *Store) OpenBlob(name Name) (io.ReadSeekCloser, error) {
	b, err := s.open(name)
	if err != nil {
		return nil, err
	}
	if b.sums == nil {
		_ = b.file.Close()
		return nil, job.Errorf(job.NotFound, "the store of %s has only part of the blob %s", s.cfg.Owner, name)
	}
	return &reader{store: s, name: name, opened: b, unpin: func() {}}, nil
}

func (r *reader) Read(p []byte) (int, error) {
	if r.offset >= r.info.Size {
		return 0, io.EOF
	}
	number := r.offset / BlockSize
	start, end := number*BlockSize, min(r.info.Size, (number+1)*BlockSize)
	p = p[:min(int64(len(p)), end-r.offset)]
	var err error
	if int64(len(p)) == end-start {
		err = r.check(number, p)
	} else {
		err = r.readPart(number, p)
	}
	if err != nil {
		return 0, r.store.foundDamaged(r.name, r.file, err)
	}
	r.offset += int64(len(p))
	return len(p), nil
}

func (r *reader) readPart(number int64, p []byte) error {
	if r.checked != number+1 {
		scratch := borrow(0)
		defer giveBack(scratch)
		if err := r.check(number, scratch); err != nil {
			return err
		}
		r.checked = number + 1
	}
	_, err := r.file.ReadAt(p, r.offset)
	return err
}

// check reads a block through a buffer, which holds it afterwards if it is large enough.
func (b opened) check(number int64, buffer []byte) error {
	var sum uint32
	for at, end := number*BlockSize, min(b.info.Size, (number+1)*BlockSize); at < end; at += int64(len(buffer)) {
		part := buffer[:min(int64(len(buffer)), end-at)]
		if _, err := b.file.ReadAt(part, at); err != nil {
			return err
		}
		sum = crc32.Update(sum, castagnoli, part)
	}
	if sum != b.sums.of(number) {
		return fmt.Errorf("the bytes from %d on do not match their checksum", number*BlockSize)
	}
	return nil
}

// WriteTo reads whole blocks where it can, and so each only once.
func (r *reader) WriteTo(w io.Writer) (int64, error) { return Pump(w, r, r.info.Size-r.offset) }

func (r *reader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.offset
	case io.SeekEnd:
		offset += r.info.Size
	}
	if offset < 0 {
		return r.offset, job.Errorf(job.Invalid, "the offset %d is negative", offset)
	}
	r.offset = offset
	return offset, nil
}

func (r *reader) Close() error {
	r.unpin()
	return r.file.Close()
}

// Pump is [io.CopyN] through a buffer of the size that suits a blob. A stream that ends early is [io.ErrUnexpectedEOF].
func Pump(to io.Writer, from io.Reader, size int64) (written int64, err error) {
	buffer := borrow(size)
	defer giveBack(buffer)
	written, err = io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(from, size), buffer)
	if err == nil && written < size {
		err = io.ErrUnexpectedEOF
	}
	return written, err
}
