package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/harrier-sched/harrier"
)

const (
	// One task reads about so much, and holds it in memory.
	minChunkBytes = 16 << 10
	maxChunkBytes = 16 << 20
	// A partition comes from about so much input.
	partitionBytes = 128 << 20
	maxPartitions  = 1024
)

type inputFile struct {
	path string
	size int64
}

// listFiles gives the files that are named, and those with the extension below the folders that are.
func listFiles(paths []string, extension string) (files []inputFile, err error) {
	for _, named := range paths {
		root, err := filepath.Abs(named)
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		before := len(files)
		switch {
		case info.Mode().IsRegular():
			files = append(files, inputFile{root, info.Size()})
		case info.IsDir():
			// The separator makes the walk enter a root that is a link.
			err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
				if err != nil || !entry.Type().IsRegular() || !strings.HasSuffix(strings.ToLower(path), extension) {
					return err
				}
				info, err := entry.Info()
				if err == nil {
					files = append(files, inputFile{path, info.Size()})
				}
				return err
			})
		default:
			err = fmt.Errorf("%s is not a file, and so cannot be sent; save it as a file", named)
		}
		if err != nil {
			return nil, err
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s has no files named *%s; name the files themselves", named, extension)
		}
	}
	return files, nil
}

func sizeOf(files []inputFile) (total int64) {
	for _, file := range files {
		total += file.size
	}
	return total
}

// chunkBytesFor gives each slot several tasks.
func chunkBytesFor(total int64, slots int) int64 {
	return min(maxChunkBytes, max(minChunkBytes, total/int64(4*slots)))
}

func partitionsFor(total int64, slots int) int {
	return min(max(slots, int(total/partitionBytes)), maxPartitions)
}

// split is the input of a task of the first phase: some files, or for a sort a number of lines to make up.
type split struct {
	Files    []string
	Generate int64
	Seed     uint64
	Options  options
}

// cut groups files into splits.
func cut(files []inputFile, slots int, o options) (splits []split) {
	o.ChunkBytes = chunkBytesFor(sizeOf(files), slots)
	var filled int64
	for _, file := range files {
		if len(splits) == 0 || filled >= o.ChunkBytes {
			splits, filled = append(splits, split{Options: o}), 0
		}
		last := &splits[len(splits)-1]
		last.Files, filled = append(last.Files, file.path), filled+file.size
	}
	return splits
}

// eachFile passes on the running task's copies of the files. They were sent from /, so they keep their whole paths.
func (s split) eachFile(ctx context.Context, use func(path string, file io.Reader) error) error {
	for _, path := range s.Files {
		file, err := os.Open(filepath.Join(harrier.TaskInfo(ctx).Dir, path))
		if err != nil {
			return err
		}
		if err := cmp.Or(use(path, file), file.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
