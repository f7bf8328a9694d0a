package run

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier/internal/job"
)

// maxInput limits one input. Kernels allow an argument less than this.
const maxInput = 1 << 20

// source is where the inputs come from.
type source struct {
	each   func(visit func(input string) error) error // stops at visit's first error
	count  int                                        // zero unless it is known in advance
	absent bool                                       // there are no inputs, and the command runs once
	file   *os.File                                   // to close, if any
}

func openSource(f *Flags, list []string, listed bool, stdin io.Reader) (source, error) {
	given := len(f.ArgFile) + len(f.Range)
	switch {
	case given > 1 || given == 1 && listed:
		return source{}, invalid("there are several sources of inputs; keep one :::, --range or -a")
	case listed:
		return listSource(list), nil
	case len(f.Range) > 0:
		return rangeSource(string(f.Range[0]))
	case given == 1 && f.ArgFile[0] != "-":
		file, err := os.Open(string(f.ArgFile[0]))
		if err != nil {
			return source{}, invalid("-a: %v; name a file that lists the inputs", err)
		}
		s := streamSource(file, file.Name(), f.Null)
		s.file = file
		return s, nil
	case given == 0 && isTerminal(stdin):
		s := listSource([]string{""})
		s.absent = true
		return s, nil
	}
	return streamSource(stdin, "stdin", f.Null), nil
}

func (s source) close() {
	if s.file != nil {
		s.file.Close()
	}
}

func listSource(list []string) source {
	return source{count: len(list), each: func(visit func(string) error) error {
		for _, input := range list {
			if err := visit(input); err != nil {
				return err
			}
		}
		return nil
	}}
}

var rangePattern = regexp.MustCompile(`^(-?[0-9]{1,18})-(-?[0-9]{1,18})$`)

func rangeSource(text string) (source, error) {
	match := rangePattern.FindStringSubmatch(text)
	if match == nil {
		return source{}, invalid("--range: %q is not a range; write it like 1-100", text)
	}
	// The pattern admits only numbers that fit.
	first, _ := strconv.ParseInt(match[1], 10, 64)
	last, _ := strconv.ParseInt(match[2], 10, 64)
	if last < first {
		return source{}, invalid("--range: %s runs backwards; put the smaller number first", text)
	}
	if last-first >= job.MaxTasks {
		return source{}, invalid("--range: %s is over the limit of %d tasks; split it", text, job.MaxTasks)
	}
	width := 0
	if match[1][0] == '0' {
		width = len(match[1])
	}
	return source{count: int(last-first) + 1, each: func(visit func(string) error) error {
		for n := first; n <= last; n++ {
			if err := visit(fmt.Sprintf("%0*d", width, n)); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

func streamSource(r io.Reader, name string, null bool) source {
	return source{each: func(visit func(string) error) error {
		split := scanNulls
		if !null {
			r, split = withoutBOM(r), scanLines()
		}
		scanner := bufio.NewScanner(r)
		scanner.Buffer(nil, maxInput+len("\r\n"))
		scanner.Split(split)
		number := 1
		// After a failed read the scanner offers the part of an input that it has, which must not run.
		for ; scanner.Scan() && scanner.Err() == nil; number++ {
			input := scanner.Text()
			if strings.IndexByte(input, 0) >= 0 {
				return invalid("%s: line %d holds a NUL byte; if NULs divide the inputs, pass -0", name, number)
			}
			if !null && strings.Trim(input, " \t\r") == "" {
				continue
			}
			if err := visit(input); err != nil {
				return err
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			return invalid("%s: input %d is over the limit of 1 MiB; pass large data by path", name, number)
		} else if errors.Is(err, errOnlyCR) {
			return invalid("%s: %v; save it with LF or CRLF, or pass -0 if it is one input", name, err)
		} else if err != nil {
			return invalid("cannot read the inputs: %v", err)
		}
		return nil
	}}
}

// withoutBOM obeys a byte order mark, and passes text without one unchanged.
func withoutBOM(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	// The decoder waits for three bytes, which would hold back a first line such as "1\n".
	if first, err := buffered.Peek(1); err == nil && first[0] < 0xEF {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

var errOnlyCR = errors.New("its lines end with CR alone")

// scanLines refuses a list with CRs and no LF, which would run as one input. Dividing at a CR is no
// safer, since a file's name may hold one.
func scanLines() bufio.SplitFunc {
	sawLF := false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		sawLF = sawLF || advance > 0 && data[advance-1] == '\n'
		if !sawLF && bytes.IndexByte(line, '\r') >= 0 {
			return 0, nil, errOnlyCR
		}
		return advance, line, err
	}
}

func scanNulls(data []byte, atEOF bool) (int, []byte, error) {
	if end := bytes.IndexByte(data, 0); end >= 0 {
		return end + 1, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
