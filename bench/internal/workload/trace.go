package workload

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier/internal/job"
)

// Trace is the jobs of a file, in order of arrival.
type Trace struct {
	Jobs    []Job
	Skipped int // jobs whose time or size the file does not know
}

// ReadFile reads a trace. Its name tells the format: .swf, .json for a workflow, .csv for pods, or
// else the tr format, with .gz after any.
func ReadFile(path string) (Trace, error) {
	return readFile("trace", path, func(in io.Reader, extension string) (Trace, error) {
		switch extension {
		case ".swf":
			return readSWF(in)
		case ".json":
			return readWorkflow(in)
		case ".csv":
			return readPods(in)
		}
		return readTR(in)
	})
}

// ReadNodeFile reads a list of nodes.
func ReadNodeFile(path string) ([]Node, error) {
	return readFile("nodes", path, func(in io.Reader, _ string) ([]Node, error) { return readNodes(in) })
}

func readFile[T any](what, path string, read func(in io.Reader, extension string) (T, error)) (content T, err error) {
	defer func() {
		if opening := (*os.PathError)(nil); errors.As(err, &opening) {
			err = opening.Err
		}
		if err != nil {
			err = job.Errorf(job.Invalid, "%s %s: %v", what, path, err)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return content, err
	}
	defer file.Close()

	var in io.Reader = file
	name, zipped := strings.CutSuffix(strings.ToLower(path), ".gz")
	if zipped {
		if in, err = gzip.NewReader(file); err != nil {
			return content, fmt.Errorf("its name ends in .gz, but it does not unpack (%w); fetch it again, or rename it", err)
		}
	}
	return read(in, filepath.Ext(name))
}

// asText obeys a byte order mark, and ends every line with LF.
func asText(in io.Reader) io.Reader {
	return &lineFeeds{in: transform.NewReader(in, unicode.BOMOverride(transform.Nop))}
}

// lineFeeds reads CRLF and CR as LF.
type lineFeeds struct {
	in      io.Reader
	afterCR bool
}

func (r *lineFeeds) Read(buffer []byte) (int, error) {
	n, err := r.in.Read(buffer)
	kept := buffer[:0]
	for _, c := range buffer[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !r.afterCR {
			kept = append(kept, c)
		}
		r.afterCR = c == '\r'
	}
	return len(kept), err
}

// ordered puts the jobs in order of arrival, from time 0.
func (t Trace) ordered() Trace {
	slices.SortStableFunc(t.Jobs, func(a, b Job) int { return cmp.Compare(a.Due, b.Due) })
	first := t.Jobs[0].Due
	for i := range t.Jobs {
		t.Jobs[i].Due -= first
	}
	return t
}
