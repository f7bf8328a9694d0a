package main

import (
	"bufio"
	"context"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier"
)

// program is a computation that gives a V for each key.
type program[V any] struct {
	read func(file io.Reader, o options, emit func(key string, value V)) error
	// merge must not depend on the order in which values meet.
	merge func(a, b V) V

	mapper  *harrier.Func[split, []harrier.Ref]
	reducer *harrier.Func[[]harrier.Ref, harrier.Ref]
}

// options is what the driver tells the tasks that read its input.
type options struct {
	By, Value  string
	Delimiter  rune
	Partitions int
	ChunkBytes int64
}

func define[V any](name string, p program[V]) *program[V] {
	p.mapper = harrier.Define(name+".map", p.runMap, withGob)
	p.reducer = harrier.Define(name+".reduce", p.runReduce, withGob)
	return &p
}

// execute is the driver's part.
func (p *program[V]) execute(ctx context.Context, r *run, files []inputFile, o options) (map[string]V, error) {
	o.Partitions = partitionsFor(sizeOf(files), r.slots)
	mapped, err := phase(ctx, r, p.mapper, cut(files, r.slots, o))
	if err != nil {
		return nil, err
	}
	reduced, err := phase(ctx, r, p.reducer, shuffle(mapped, o.Partitions))
	if err != nil {
		return nil, err
	}
	all := map[string]V{}
	for _, ref := range reduced {
		if err := r.read(ctx, ref, p.mergeInto(all)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (p *program[V]) runMap(ctx context.Context, in split) (refs []harrier.Ref, err error) {
	partitions := make([]map[string]V, in.Options.Partitions)
	for i := range partitions {
		partitions[i] = map[string]V{}
	}
	emit := func(key string, value V) {
		p.add(partitions[crc32.ChecksumIEEE([]byte(key))%uint32(len(partitions))], key, value)
	}
	err = in.eachFile(ctx, func(path string, file io.Reader) error {
		if err := p.read(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), in.Options, emit); err != nil {
			return harrier.Permanent(fmt.Errorf("%s: %w", path, err))
		}
		return nil
	})
	refs = make([]harrier.Ref, len(partitions))
	for i := 0; i < len(partitions) && err == nil; i++ {
		refs[i], err = p.write(ctx, strconv.Itoa(i), partitions[i])
	}
	return refs, err
}

func (p *program[V]) runReduce(ctx context.Context, parts []harrier.Ref) (harrier.Ref, error) {
	merged := map[string]V{}
	for _, ref := range parts {
		if err := readValue(ctx, ref, p.mergeInto(merged)); err != nil {
			return harrier.Ref{}, err
		}
	}
	return p.write(ctx, "reduced", merged)
}

func (p *program[V]) write(ctx context.Context, name string, values map[string]V) (harrier.Ref, error) {
	return writeValue(ctx, name, func(w *bufio.Writer) error { return gob.NewEncoder(w).Encode(values) })
}

func (p *program[V]) mergeInto(merged map[string]V) func(io.Reader) error {
	return func(r io.Reader) error {
		var values map[string]V
		err := gob.NewDecoder(r).Decode(&values)
		for key, value := range values {
			p.add(merged, key, value)
		}
		return err
	}
}

func (p *program[V]) add(values map[string]V, key string, value V) {
	if old, seen := values[key]; seen {
		value = p.merge(old, value)
	}
	values[key] = value
}
