package bench

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

// Comparison says how the figures of some runs differ from those of others.
type Comparison struct {
	RunsBefore int      `json:"runs_before"`
	RunsAfter  int      `json:"runs_after"`
	Changes    []Change `json:"changes"`
	// Warnings is what a reader must know before trusting the changes.
	Warnings []string `json:"warnings,omitzero"`
}

// Change is one figure on both sides. With several runs on a side, it is the mean of theirs.
type Change struct {
	Name   string  `json:"name,omitzero"` // of the mix; empty for all jobs
	Figure string  `json:"figure"`        // mean, p50, p90, p99, throughput or errors
	Unit   Unit    `json:"unit"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	// Noise is half the width of a 95% confidence interval for After minus Before. It is nil if the figure cannot be judged.
	Noise *float64 `json:"noise"`
	// Verdict is "better", "worse", "within noise", "too few jobs" or "cut off by timeouts".
	// With one run on each side, whose noise cannot show how runs differ, the first two are "maybe better" and "maybe worse".
	Verdict string `json:"verdict"`
}

// Compare reads two sets of the files that [RunConfig.Record] wrote, or of folders of them. Within a set,
// files that overlap in time are generators of one run, and the others are repeats.
//
// With repeats, the noise is how much they differ. With one run on each side, it is how much the change
// differs between tenths of the runs. It is never taken from single jobs, since those that share a queue
// are slow together, and would make any change look certain.
func Compare(ctx context.Context, before, after []string) (*Comparison, error) {
	c := new(Comparison)
	var sides [2][]recordFiles
	var all recordFiles
	for i, paths := range [][]string{before, after} {
		files, err := survey(ctx, paths)
		if err != nil {
			return nil, err
		}
		sides[i], all = files.runs(), append(all, files...)
	}
	c.RunsBefore, c.RunsAfter = len(sides[0]), len(sides[1])
	names, err := c.checkAlike(all, slices.Concat(sides[0], sides[1]))
	if err != nil {
		return nil, err
	}
	single := c.RunsBefore+c.RunsAfter == 2
	var readings [2][]runReading
	for i, runs := range sides {
		for _, run := range runs {
			reading, err := readRun(ctx, run, names, single)
			if err != nil {
				return nil, err
			}
			readings[i] = append(readings[i], reading)
		}
	}
	for _, name := range names {
		for i := range comparedFigures {
			if change, known := changeOf(figureKey{name, i}, readings[0], readings[1]); known {
				c.Changes = append(c.Changes, change)
			}
		}
	}
	return c, nil
}

// survey reads files once, to learn how long they last, and closes them.
func survey(ctx context.Context, paths []string) (recordFiles, error) {
	files, err := openRecords(paths)
	if err != nil {
		return nil, err
	}
	defer files.close()
	for _, f := range files {
		if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
			return nil, job.Errorf(job.Invalid, "%s is no plain file, and a comparison reads each twice; save it first", f.path)
		}
		if err := f.readAll(ctx, f.note); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// checkAlike warns of what differs beside the figures. It returns the names to compare, with "" first for all jobs.
func (c *Comparison) checkAlike(files recordFiles, runs []recordFiles) ([]string, error) {
	warn := func(format string, args ...any) { c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...)) }
	for i, f := range files {
		if j := slices.IndexFunc(files[:i], func(other *recordReader) bool { return other.ID == f.ID }); j >= 0 {
			return nil, job.Errorf(job.Invalid, "%s and %s hold the same records; compare two different runs", files[j].path, f.path)
		}
		if f.stopped != "" {
			warn("%s ended early, and lacks the jobs that were unfinished: %s", f.path, f.stopped)
		}
	}
	first := runs[0]
	names := first.names()
	for _, run := range runs[1:] {
		if !slices.Equal(run.paces(), first.paces()) {
			warn("%s and %s were not sent at the same pace, or not by as many generators", first[0].path, run[0].path)
		}
		own := run.names()
		if !slices.Equal(own, first.names()) {
			warn("%s has the jobs %q, and %s has %q", first[0].path, first.names(), run[0].path, own)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(own, name) })
	}
	if len(first.names()) == 1 && !slices.ContainsFunc(runs, func(run recordFiles) bool { return len(run.names()) > 1 }) {
		names = nil // its figures are those of all jobs
	}
	return append([]string{""}, names...), nil
}

func (all recordFiles) names() (names []string) {
	for _, f := range all {
		names = append(names, f.Names...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// paces is the same for runs whose generators were told the same, in whatever order they started.
func (all recordFiles) paces() (paces []string) {
	for _, f := range all {
		paces = append(paces, fmt.Sprint(f.Rate, f.Fixed, f.ClosedLoop, f.Stages))
	}
	slices.Sort(paces)
	return paces
}
