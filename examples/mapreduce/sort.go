package main

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/harrier-sched/harrier"
)

// A sort has three phases. Load cuts the input into chunks that fit in memory, and samples them. Partition sorts a
// chunk, and cuts it at bounds that the driver has chosen from the samples. Merge joins what lies between two bounds.
var (
	sortLoad      = harrier.Define("sort.load", load, withGob)
	sortPartition = harrier.Define("sort.partition", partition, withGob)
	sortMerge     = harrier.Define("sort.merge", merge, withGob)
)

const (
	lineOverhead    = 24 // what a line takes in memory, besides its bytes
	samplesPerChunk = 16
	sampleBytes     = 64
)

// sortLines gives values that, one after another, have the sorted lines, and the digest that those should have.
func sortLines(ctx context.Context, r *run, splits []split, partitions int) (sorted []harrier.Ref, want digest, err error) {
	all, err := phase(ctx, r, sortLoad, splits)
	if err != nil {
		return nil, want, err
	}
	var samples [][]byte
	for _, l := range all {
		samples = append(samples, l.Samples...)
		want.join(l.Digest)
	}
	bounds := chooseBounds(samples, partitions)
	var chunks []chunk
	for _, l := range all {
		for _, ref := range l.Chunks {
			chunks = append(chunks, chunk{ref, bounds})
		}
	}
	parts, err := phase(ctx, r, sortPartition, chunks)
	if err != nil || len(parts) == 0 {
		return nil, want, err
	}
	sorted, err = phase(ctx, r, sortMerge, shuffle(parts, len(bounds)+1))
	return sorted, want, err
}

func chooseBounds(samples [][]byte, partitions int) (bounds [][]byte) {
	slices.SortFunc(samples, bytes.Compare)
	for i := 1; i < partitions && len(samples) > 0; i++ {
		bounds = append(bounds, samples[i*len(samples)/partitions])
	}
	return slices.CompactFunc(bounds, bytes.Equal)
}

type loaded struct {
	Chunks  []harrier.Ref
	Samples [][]byte
	Digest  digest
}

func load(ctx context.Context, in split) (out loaded, err error) {
	if in.Generate > 0 {
		err = out.take(ctx, "generated lines", generate(in.Seed, in.Generate), in.Options.ChunkBytes)
		return out, err
	}
	err = in.eachFile(ctx, func(path string, file io.Reader) error { return out.take(ctx, path, file, in.Options.ChunkBytes) })
	return out, err
}

func (l *loaded) take(ctx context.Context, name string, r io.Reader, chunkBytes int64) error {
	lines := scanLines(r)
	for more := lines.Scan(); more; {
		ref, err := writeValue(ctx, strconv.Itoa(len(l.Chunks)), func(w *bufio.Writer) (err error) {
			for size, sampled := int64(0), int64(0); more && size < chunkBytes && err == nil; more = lines.Scan() {
				line := lines.Bytes()
				if size >= sampled {
					l.Samples = append(l.Samples, bytes.Clone(line[:min(len(line), sampleBytes)]))
					sampled += chunkBytes / samplesPerChunk
				}
				l.Digest.add(line)
				size += int64(len(line)) + lineOverhead
				err = writeLine(w, line)
			}
			return err
		})
		if err != nil {
			return err
		}
		l.Chunks = append(l.Chunks, ref)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return harrier.Permanent(fmt.Errorf("%s has a line of over %d MiB; break it", name, maxLineBytes>>20))
	}
	return lines.Err()
}

type chunk struct {
	Lines  harrier.Ref
	Bounds [][]byte
}

func partition(ctx context.Context, in chunk) (parts []harrier.Ref, err error) {
	data := make([]byte, in.Lines.Size)
	err = readValue(ctx, in.Lines, func(r io.Reader) error {
		_, err := io.ReadFull(r, data)
		return err
	})
	if err != nil {
		return nil, err
	}
	lines := bytes.Split(data[:len(data)-1], []byte("\n"))
	slices.SortFunc(lines, bytes.Compare)

	parts = make([]harrier.Ref, len(in.Bounds)+1)
	for i := 0; i < len(parts) && err == nil; i++ {
		parts[i], err = writeValue(ctx, strconv.Itoa(i), func(w *bufio.Writer) (err error) {
			for ; len(lines) > 0 && (i == len(in.Bounds) || bytes.Compare(lines[0], in.Bounds[i]) < 0) && err == nil; lines = lines[1:] {
				err = writeLine(w, lines[0])
			}
			return err
		})
	}
	return parts, err
}

func merge(ctx context.Context, parts []harrier.Ref) (harrier.Ref, error) {
	var heads byLine
	for _, ref := range parts {
		value, err := harrier.OpenValue(ctx, ref)
		if err != nil {
			return harrier.Ref{}, err
		}
		defer value.Close()
		if lines := scanLines(value); lines.Scan() {
			heap.Push(&heads, lines)
		} else if err := lines.Err(); err != nil {
			return harrier.Ref{}, err
		}
	}
	return writeValue(ctx, "sorted", func(w *bufio.Writer) error {
		for len(heads) > 0 {
			least := heads[0]
			if err := writeLine(w, least.Bytes()); err != nil {
				return err
			}
			switch {
			case least.Scan():
				heap.Fix(&heads, 0)
			case least.Err() != nil:
				return least.Err()
			default:
				heap.Pop(&heads)
			}
		}
		return nil
	})
}

// byLine is a heap of scanners, with the least line first.
type byLine []*bufio.Scanner

func (h byLine) Len() int           { return len(h) }
func (h byLine) Less(i, j int) bool { return bytes.Compare(h[i].Bytes(), h[j].Bytes()) < 0 }
func (h byLine) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byLine) Push(s any)        { *h = append(*h, s.(*bufio.Scanner)) }

func (h *byLine) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

const maxLineBytes = 1 << 20

// scanLines keeps a carriage return, as sort does.
func scanLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, bufferBytes), maxLineBytes+1)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		line, _, whole := bytes.Cut(data, []byte("\n"))
		if whole || atEOF && len(data) > 0 {
			return min(len(line)+1, len(data)), line, nil
		}
		return 0, nil, nil
	})
	return lines
}

func writeLine(w *bufio.Writer, line []byte) error {
	_, _ = w.Write(line) // An error stays, for the next write to return.
	return w.WriteByte('\n')
}
