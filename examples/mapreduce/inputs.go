package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// splitBytes is about the most that one task reads. It keeps a reducer's result well under Harrier's limit.
const splitBytes = 2 << 20

// maxPartitions is how many different preferences a job may have.
const maxPartitions = 4096

type inputFile struct {
	path string
	size int64
}

// listFiles gives the files that are named, and those with the extension below the folders that are.
func listFiles(paths []string, extension string) (files []inputFile, err error) {
	for _, named := range paths {
		root, err := filepath.Abs(named) // A worker that joins has a folder of its own.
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
			err = fmt.Errorf("%s cannot be read twice, as a lost map needs; save it as a file", named)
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

// cut groups files into splits, several for each slot, and says how many partitions suit them.
func cut(files []inputFile, slots int) (splits []split, partitions int) {
	var total, filled int64
	for _, file := range files {
		total += file.size
	}
	target := min(splitBytes, total/int64(4*slots)+1)
	for _, file := range files {
		if len(splits) == 0 || filled >= target {
			splits, filled = append(splits, split{Index: len(splits)}), 0
		}
		last := &splits[len(splits)-1]
		last.Files, filled = append(last.Files, file.path), filled+file.size
	}
	return splits, min(max(slots, int(total/splitBytes)), maxPartitions)
}
