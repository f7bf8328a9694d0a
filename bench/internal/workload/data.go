package workload

import (
	"fmt"
	"slices"
)

// maxFileBytes keeps the sums of sizes within an int64.
const maxFileBytes = 1e15

// Data is the files of a workflow.
type Data struct {
	Files         []File
	Reads, Writes [][]int // by task
}

// File is made by a task, or else is sent with the job.
type File struct {
	Bytes int64
	Maker int // -1 if it is sent
}

// dataOf gives the tasks of a job their files, by the number that each id has there. A file with no size counts as empty,
// and one that is not made by a parent of its reader as sent.
func dataOf(file *wfFormat, j *Job, numbers map[string]int) (*Data, error) {
	spec := &file.Workflow.Specification
	d, sizes := &Data{Reads: make([][]int, len(j.Tasks)), Writes: make([][]int, len(j.Tasks))}, map[string]int64{}
	for i, f := range spec.Files {
		if !(f.SizeInBytes >= 0 && f.SizeInBytes <= maxFileBytes) {
			return nil, fmt.Errorf("workflow.specification.files[%d]: sizeInBytes must be from 0 to %g", i, float64(maxFileBytes))
		}
		sizes[f.ID] = int64(f.SizeInBytes)
	}
	made, sent := map[string][]int{}, map[string]int{}
	for _, t := range spec.Tasks {
		for _, id := range t.OutputFiles {
			task := numbers[t.ID]
			made[id], d.Writes[task] = append(made[id], len(d.Files)), append(d.Writes[task], len(d.Files))
			d.Files = append(d.Files, File{sizes[id], task})
		}
	}
	for _, t := range spec.Tasks {
		task := numbers[t.ID]
		ofParent := func(f int) bool {
			_, found := slices.BinarySearch(j.After[task], d.Files[f].Maker)
			return found
		}
		for _, id := range slices.Compact(slices.Sorted(slices.Values(t.InputFiles))) {
			if at := slices.IndexFunc(made[id], ofParent); at >= 0 {
				d.Reads[task] = append(d.Reads[task], made[id][at])
				continue
			}
			if _, known := sent[id]; !known {
				sent[id], d.Files = len(d.Files), append(d.Files, File{sizes[id], -1})
			}
			d.Reads[task] = append(d.Reads[task], sent[id])
		}
	}
	return d, nil
}
