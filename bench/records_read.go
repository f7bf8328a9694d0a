package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/job"
)

const maxRecordFiles, maxRecordLine = 1000, 1 << 20

// recordReader reads one generator's file, a second at a time.
type recordReader struct {
	track
	path    string
	closer  io.Closer
	lines   *bufio.Scanner
	number  int  // of the last line
	unended bool // that line has no newline

	inFlight int // at the last sample
	done     bool
	stopped  string // why the run ended early, if it did
}

// recordFiles is the files of several generators, in the order of their starts.
type recordFiles []*recordReader

// openRecords takes files, and folders of them.
func openRecords(paths []string) (all recordFiles, err error) {
	if paths, err = expandFolders(paths); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			all.close()
		}
	}()
	seen, names := map[string]string{}, map[string]bool{}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return all, job.Errorf(job.Invalid, "%v; give a file that harrier bench --record wrote", err)
		}
		r := &recordReader{path: path, closer: file}
		all = append(all, r)
		if err := r.begin(file); err != nil {
			return all, err
		}
		if first, twice := seen[r.ID]; twice {
			return all, job.Errorf(job.Invalid, "%s and %s hold the same records, which would count twice; leave one out", first, path)
		}
		seen[r.ID] = path
		for _, name := range r.Names {
			names[name] = true
		}
	}
	if len(names) > maxNames {
		return all, job.Errorf(job.Invalid, "the files have %d names of jobs between them, and a report has at most %d", len(names), maxNames)
	}
	slices.SortStableFunc(all, func(a, b *recordReader) int { return a.Start.Compare(b.Start) })
	for _, r := range all {
		if r.offset = r.Start.Sub(all[0].Start); r.offset > workload.MaxTime {
			return all, job.Errorf(job.Invalid, "%s starts over a century after %s; check the generators' clocks", r.path, all[0].path)
		}
	}
	return all, nil
}

func expandFolders(paths []string) (files []string, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, job.Errorf(job.Invalid, "%v", err)
		}
		before := len(files)
		for _, entry := range entries {
			if name := entry.Name(); name[0] != '.' && strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".jsonl") {
				files = append(files, filepath.Join(path, name))
			}
		}
		if len(files) == before {
			return nil, job.Errorf(job.Invalid, "the folder %s has no file whose name ends in .jsonl or .jsonl.gz", path)
		}
	}
	if len(files) == 0 || len(files) > maxRecordFiles {
		return nil, job.Errorf(job.Invalid, "records: give from 1 to %d files that harrier bench --record wrote", maxRecordFiles)
	}
	return files, nil
}

func (all recordFiles) close() {
	for _, r := range all {
		r.closer.Close()
	}
}

func (all recordFiles) tracks() (tracks []*track) {
	for _, r := range all {
		tracks = append(tracks, &r.track)
	}
	return tracks
}

// begin reads the heading.
func (r *recordReader) begin(file io.Reader) error {
	buffered := bufio.NewReader(file)
	var text io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if text, err = gzip.NewReader(buffered); err != nil {
			return r.refuse(err.Error())
		}
	}
	r.lines = bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	r.lines.Buffer(nil, maxRecordLine)
	r.lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		r.unended = advance > 0 && data[advance-1] != '\n'
		return advance, line, err
	})
	first, err := r.next()
	switch {
	case first.Version > recordsVersion:
		return r.refuse(fmt.Sprintf("these records are of version %d, and this program reads up to %d; use a newer one", first.Version, recordsVersion))
	case errors.Is(err, io.EOF) && r.number == 0:
		return job.Errorf(job.Invalid, "%s is empty", r.path)
	case first.Version < 1 || first.Heading == nil:
		return job.Errorf(job.Invalid, "%s does not begin as a file of records does; give one that harrier bench --record wrote", r.path)
	case err != nil:
		return err
	}
	r.heading = *first.Heading
	return r.refuse(r.check())
}

// refuse is nil if there is no problem.
func (r *recordReader) refuse(problem string) error {
	if problem == "" {
		return nil
	}
	return job.Errorf(job.Invalid, "%s: line %d: %s", r.path, max(1, r.number), problem)
}

// next gives io.EOF at the end, also if that is in the middle of a line or of a compressed block.
func (r *recordReader) next() (line recordLine, err error) {
	for r.lines.Scan() {
		if r.number++; len(bytes.TrimSpace(r.lines.Bytes())) == 0 {
			continue
		}
		if err = json.Unmarshal(r.lines.Bytes(), &line); err == nil {
			return line, nil
		} else if !r.unended {
			return line, r.refuse("it is not a record: " + err.Error())
		}
	}
	if err = r.lines.Err(); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return recordLine{}, r.refuse("cannot read on from here: " + err.Error())
	}
	return recordLine{}, io.EOF
}

// readSecond passes on the jobs up to the next sample, and returns that. At the end it returns none.
func (r *recordReader) readSecond(ctx context.Context, each func(*record)) (*Sample, error) {
	for ctx.Err() == nil {
		line, err := r.next()
		switch {
		case errors.Is(err, io.EOF):
			r.done = true
			r.stopped = fmt.Sprintf("its records break off after %v, when about %d jobs were unfinished", r.clock.Round(time.Second), r.inFlight)
			return nil, nil
		case err != nil:
			return nil, err
		case line.Heading != nil:
			return nil, r.refuse(secondRun)
		case line.Job != nil:
			if err := r.refuse(line.Job.check(&r.heading)); err != nil {
				return nil, err
			}
			each(line.Job)
		case line.Second != nil:
			if line.Second.At < 0 || line.Second.At > workload.MaxTime.Seconds() {
				return nil, r.refuse("the second's time is out of range")
			}
			r.sampled(line.Second)
			r.inFlight = line.Second.InFlight
			return line.Second, nil
		case line.Ending != nil:
			r.done, r.stopped = true, line.Ending.Stopped
			if _, err := r.next(); !errors.Is(err, io.EOF) {
				return nil, cmp.Or(err, r.refuse(secondRun))
			}
			return nil, nil
		}
	}
	return nil, ctx.Err()
}

const secondRun = "another run begins here; give each generator's file as it is, without joining them"

func (r *recordReader) readAll(ctx context.Context, each func(*record)) (err error) {
	for !r.done && err == nil {
		_, err = r.readSecond(ctx, each)
	}
	return err
}

// runs divides files that have been read. Those that overlap in time are generators of one run.
func (all recordFiles) runs() (runs []recordFiles) {
	var end time.Duration
	for i, r := range all {
		if i == 0 || r.offset >= end {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], r)
		end = max(end, r.offset+r.clock)
	}
	return runs
}
