package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"sync"
)

// BlockSize is the most bytes that one read gives or one append takes. A finished blob has a checksum for each block.
const BlockSize = 1 << 20

const (
	sumSuffix = ".sum"
	sumHeader = 8 + sha256.Size
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sums is a .sum file: the blob's size, its Ref, each block's checksum, and a checksum of all that. Numbers are big-endian.
type sums []byte

// sumsSize is the length of the sums of a blob of some size.
func sumsSize(size int64) int64 { return sumHeader + ((size+BlockSize-1)/BlockSize+1)*crc32.Size }

// sumsOf reads a blob through.
func sumsOf(r io.Reader, size int64) (sums, error) {
	var s summer
	for left := size; left > 0; {
		buffer := borrow(left)
		n, err := io.ReadFull(r, buffer[:min(left, int64(len(buffer)))])
		s.add(buffer[:n])
		if err != nil {
			s.wait()
			return nil, err
		}
		left -= int64(n)
	}
	return s.finish(), nil
}

// summer makes the sums of a stream. Hashing takes about as long as all the rest of a transfer, so a large blob's runs beside that.
type summer struct {
	queue  chan []byte // nil unless a goroutine hashes
	hashed sync.WaitGroup

	label  []byte // if it is set, the blob is named by that and its checksums
	hash   hash.Hash
	size   int64
	blocks []uint32
}

// add takes the next bytes, in a borrowed buffer, which it gives back.
func (s *summer) add(buffer []byte) {
	if s.queue == nil && s.label == nil && len(buffer) == largeBuffer {
		queue := make(chan []byte, 2)
		s.queue = queue
		s.hashed.Go(func() {
			for buffer := range queue {
				s.sum(buffer)
			}
		})
	}
	if s.queue != nil {
		s.queue <- buffer
	} else {
		s.sum(buffer)
	}
}

func (s *summer) sum(buffer []byte) {
	s.take(buffer)
	giveBack(buffer)
}

func (s *summer) take(buffer []byte) {
	if s.hash == nil {
		s.hash = sha256.New()
	}
	for rest := buffer; len(rest) > 0; {
		within := s.size % BlockSize
		if within == 0 {
			s.blocks = append(s.blocks, 0)
		}
		// In pieces, so that the checksum finds the bytes in the processor's cache.
		part, last := rest[:min(int64(len(rest)), BlockSize-within, smallBuffer)], &s.blocks[len(s.blocks)-1]
		if s.label == nil {
			s.hash.Write(part)
		}
		*last = crc32.Update(*last, castagnoli, part)
		s.size, rest = s.size+int64(len(part)), rest[len(part):]
	}
}

// wait ends the goroutine.
func (s *summer) wait() {
	if s.queue != nil {
		close(s.queue)
		s.queue = nil
		s.hashed.Wait()
	}
}

func (s *summer) finish() sums {
	s.wait()
	s.sum(nil) // an empty blob has a hash too
	all := s.hash.Sum(binary.BigEndian.AppendUint64(make([]byte, 0, sumsSize(s.size)), uint64(s.size)))
	for _, block := range s.blocks {
		all = binary.BigEndian.AppendUint32(all, block)
	}
	if s.label != nil {
		check := sha256.Sum256(all)
		copy(all[8:sumHeader], append(s.label, check[:]...))
	}
	return binary.BigEndian.AppendUint32(all, crc32.Checksum(all, castagnoli))
}

func parseSums(data []byte) (sums, error) {
	end := len(data) - crc32.Size
	if end < sumHeader || binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return nil, errors.New("its checksums are garbled")
	}
	s, blocks := sums(data), int64(end-sumHeader)/crc32.Size
	if size := s.info().Size; size < 0 || size > blocks*BlockSize || size <= (blocks-1)*BlockSize {
		return nil, errors.New("its checksums do not fit its size")
	}
	return s, nil
}

func (s sums) info() Info {
	return Info{Size: int64(binary.BigEndian.Uint64(s)), Ref: Ref(s[8:sumHeader])}
}

// of is a block's checksum.
func (s sums) of(number int64) uint32 {
	return binary.BigEndian.Uint32(s[sumHeader+number*crc32.Size:])
}
