package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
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

// sumsOf reads a blob through.
func sumsOf(r io.Reader, size int64) (sums, error) {
	s, hash, block := make(sums, sumHeader), sha256.New(), make([]byte, min(size, BlockSize))
	for left := size; left > 0; left -= BlockSize {
		block = block[:min(left, BlockSize)]
		if _, err := io.ReadFull(r, block); err != nil {
			return nil, err
		}
		hash.Write(block)
		s = binary.BigEndian.AppendUint32(s, crc32.Checksum(block, castagnoli))
	}
	binary.BigEndian.PutUint64(s, uint64(size))
	copy(s[8:], hash.Sum(nil))
	return binary.BigEndian.AppendUint32(s, crc32.Checksum(s, castagnoli)), nil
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

func (s sums) match(number int64, block []byte) bool {
	return binary.BigEndian.Uint32(s[sumHeader+number*crc32.Size:]) == crc32.Checksum(block, castagnoli)
}
