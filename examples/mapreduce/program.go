package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier"
)

// program is a computation that gives a V for each key.
type program[V any] struct {
	// extension picks the files of a folder. If it is empty, all are read.
	extension string
	read      func(file io.Reader, o options, emit func(key string, value V)) error
	// merge must not depend on the order in which values meet.
	merge func(a, b V) V

	mapper  *harrier.Func[split, mapOutput]
	reducer *harrier.Func[int, reduceOutput[V]]
}

// options is what the command line tells a program.
type options struct {
	By, Value string
	Delimiter rune
}

// plan is the shared data of a run's jobs, which each worker is sent once.
type plan struct {
	Run        string
	Options    options
	Partitions int
	// Stores has the address of each map's output. Only reducers get it.
	Stores []string
}

// split is the input of one map.
type split struct {
	Index int
	Files []string
}

// mapOutput says where a map left its output, and the size of each partition.
type mapOutput struct {
	Worker string
	BootID uint64
	Store  string
	Sizes  []int
}

// reduceOutput has a partition's values, or else the store that did not hand over its part.
// That is a value and not an error because a retry would not help, and the driver must learn which.
type reduceOutput[V any] struct {
	Values    map[string]V
	LostStore string
	LostCause string
}

func define[V any](name string, p program[V]) *program[V] {
	codec := harrier.WithCodec(encode, decode) // JSON would spoil keys that are not UTF-8.
	p.mapper = harrier.Define(name+".map", p.runMap, codec)
	p.reducer = harrier.Define(name+".reduce", p.runReduce, codec)
	return &p
}

func encode(value any) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

func decode(data []byte, pointer any) error {
	return gob.NewDecoder(bytes.NewReader(data)).Decode(pointer)
}

func (p *program[V]) add(values map[string]V, key string, value V) {
	if old, seen := values[key]; seen {
		value = p.merge(old, value)
	}
	values[key] = value
}

func (p *program[V]) runMap(ctx context.Context, in split) (out mapOutput, err error) {
	task := harrier.TaskInfo(ctx)
	var plan plan
	if err := decode(task.Shared, &plan); err != nil {
		return out, harrier.Permanent(err)
	}
	partitions := make([]map[string]V, plan.Partitions)
	for i := range partitions {
		partitions[i] = map[string]V{}
	}
	emit := func(key string, value V) {
		p.add(partitions[crc32.ChecksumIEEE([]byte(key))%uint32(len(partitions))], key, value)
	}
	for _, path := range in.Files {
		if err := ctx.Err(); err != nil {
			return out, err
		}
		if err := p.readFile(path, plan.Options, emit); err != nil {
			return out, err
		}
	}

	store := task.State.(*store)
	out = mapOutput{Worker: task.Worker, BootID: task.BootID, Store: store.addr}
	encoded := make([][]byte, len(partitions))
	for i, values := range partitions {
		if encoded[i], err = encode(values); err != nil {
			return out, harrier.Permanent(err)
		}
		out.Sizes = append(out.Sizes, len(encoded[i]))
	}
	store.put(plan.Run, in.Index, encoded)
	return out, nil
}

func (p *program[V]) readFile(path string, o options, emit func(string, V)) error {
	file, err := os.Open(path)
	if err != nil {
		return err // Another worker may have better luck.
	}
	defer file.Close()
	if err := p.read(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), o, emit); err != nil {
		return harrier.Permanent(fmt.Errorf("%s: %w", path, err))
	}
	return nil
}

func (p *program[V]) runReduce(ctx context.Context, partition int) (out reduceOutput[V], err error) {
	task := harrier.TaskInfo(ctx)
	var plan plan
	if err := decode(task.Shared, &plan); err != nil {
		return out, harrier.Permanent(err)
	}
	merged := map[string]V{}
	for index, addr := range plan.Stores {
		data, err := task.State.(*store).fetch(ctx, addr, plan.Run, index, partition)
		if err != nil {
			// A task that is being stopped says nothing of the store.
			return reduceOutput[V]{LostStore: addr, LostCause: err.Error()}, ctx.Err()
		}
		var values map[string]V
		if err := decode(data, &values); err != nil {
			return out, err
		}
		for key, value := range values {
			p.add(merged, key, value)
		}
	}
	return reduceOutput[V]{Values: merged}, nil
}
