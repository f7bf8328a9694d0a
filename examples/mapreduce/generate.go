package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"

	"github.com/harrier-sched/harrier"
)

// This file has a sort whose lines are both made up and checked on the workers, so that none passes the driver.

var sortCheck = harrier.Define("sort.check", checkLines, withGob)

const generatedLineBytes = 100

// sortGenerated sorts so many bytes, rounded up to whole lines.
func sortGenerated(ctx context.Context, r *run, size int64) (digest, error) {
	chunkBytes := chunkBytesFor(size, r.slots)
	var splits []split
	each := max(1, chunkBytes/(generatedLineBytes+lineOverhead))
	for left := (size + generatedLineBytes - 1) / generatedLineBytes; left > 0; left -= each {
		splits = append(splits, split{Seed: uint64(len(splits)), Generate: min(each, left), Options: options{ChunkBytes: chunkBytes}})
	}
	sorted, want, err := sortLines(ctx, r, splits, partitionsFor(size, r.slots))
	if err != nil {
		return want, err
	}
	parts, err := phase(ctx, r, sortCheck, sorted)
	if err != nil {
		return want, err
	}
	var got digest
	var last []byte
	for i, part := range parts {
		if part.Digest.Lines == 0 {
			continue
		}
		if bytes.Compare(part.First, last) < 0 {
			return got, fmt.Errorf("partition %d starts before the end of the one before", i)
		}
		got.join(part.Digest)
		last = part.Last
	}
	if got != want {
		return got, fmt.Errorf("the sorted lines have the digest %+v, and the input %+v", got, want)
	}
	return got, nil
}

// generate gives lines of random letters. The same seed gives the same lines, as a task that may run again needs.
func generate(seed uint64, lines int64) io.Reader {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	return io.LimitReader(&letters{random: rand.NewChaCha8(key)}, lines*generatedLineBytes)
}

type letters struct {
	random *rand.ChaCha8
	column int
}

func (l *letters) Read(p []byte) (int, error) {
	n, err := l.random.Read(p)
	for i := range p {
		p[i] = 'a' + p[i]%26
		if l.column++; l.column == generatedLineBytes {
			p[i], l.column = '\n', 0
		}
	}
	return n, err
}

// digest is the same for the same lines in any order.
type digest struct {
	Lines, Bytes int64
	Sum          uint64
}

func (d *digest) add(line []byte) {
	d.join(digest{1, int64(len(line)) + 1, uint64(crc32.ChecksumIEEE(line))})
}

func (d *digest) join(other digest) {
	d.Lines, d.Bytes, d.Sum = d.Lines+other.Lines, d.Bytes+other.Bytes, d.Sum+other.Sum
}

type checked struct {
	First, Last []byte
	Digest      digest
}

func checkLines(ctx context.Context, sorted harrier.Ref) (out checked, err error) {
	err = readValue(ctx, sorted, func(r io.Reader) error {
		lines := scanLines(r)
		for lines.Scan() {
			line := lines.Bytes()
			if bytes.Compare(line, out.Last) < 0 {
				return harrier.Permanent(fmt.Errorf("line %d of %v is out of order", out.Digest.Lines+1, sorted))
			}
			if out.Digest.Lines == 0 {
				out.First = bytes.Clone(line)
			}
			out.Last = append(out.Last[:0], line...)
			out.Digest.add(line)
		}
		return lines.Err()
	})
	return out, err
}
