package sweep

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier/internal/job"
)

// MaxInput limits one record, and the Key of one task. Kernels allow an argument less than this.
const MaxInput = 1 << 20

// records is one pass over a list, before anything is divided into columns.
type records struct {
	read  func() (string, error) // ends with io.EOF
	at    int                    // how many were read
	lines bool                   // they are lines of text, so a blank one is no input
}

func (r *records) next() (string, error) {
	text, err := r.read()
	if err == nil {
		r.at++
	}
	return text, err
}

// place names a record for an error.
func (r *records) place(number int) string {
	if r.lines {
		return fmt.Sprintf("line %d", number)
	}
	return fmt.Sprintf("input %d", number)
}

// indexed opens count records, of which get makes each.
func indexed(count int, get func(i int) string) func() *records {
	return func() *records {
		r := &records{}
		r.read = func() (string, error) {
			if r.at == count {
				return "", io.EOF
			}
			return get(r.at), nil
		}
		return r
	}
}

var rangePattern = regexp.MustCompile(`^(-?[0-9]{1,18})-(-?[0-9]{1,18})$`)

func rangeList(text string) (*list, error) {
	match := rangePattern.FindStringSubmatch(text)
	if match == nil {
		return nil, invalid("--range: %q is not a range; write it like 1-100", text)
	}
	// The pattern admits only numbers that fit.
	first, _ := strconv.ParseInt(match[1], 10, 64)
	last, _ := strconv.ParseInt(match[2], 10, 64)
	if last < first {
		return nil, invalid("--range: %s runs backwards; put the smaller number first", text)
	}
	if last-first >= job.MaxTasks {
		return nil, invalid("--range: %s is over the limit of %d tasks; split it", text, job.MaxTasks)
	}
	width := 0
	if match[1][0] == '0' {
		width = len(match[1])
	}
	count := int(last-first) + 1
	return &list{name: "--range " + text, count: count, open: indexed(count, func(i int) string {
		return fmt.Sprintf("%0*d", width, first+int64(i))
	})}, nil
}

// scan reads nothing until the first record is asked for.
func scan(in io.Reader, name string, null bool) *records {
	r := &records{lines: !null}
	var scanner *bufio.Scanner
	r.read = func() (string, error) {
		if scanner == nil {
			scanner = newScanner(in, null)
		}
		// After a failed read the scanner offers the part of an input that it has, which must not run.
		switch more, err := scanner.Scan(), scanner.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			return "", invalid("%s: input %d is over the limit of 1 MiB; pass large data by path", name, r.at+1)
		case errors.Is(err, errOnlyCR):
			return "", invalid("%s: %v; save it with LF or CRLF, or pass -0 if it is one input", name, err)
		case err != nil:
			return "", unreadable(err)
		case !more:
			return "", io.EOF
		case bytes.IndexByte(scanner.Bytes(), 0) >= 0:
			return "", invalid("%s: line %d holds a NUL byte; if NULs divide the inputs, pass -0", name, r.at+1)
		}
		return scanner.Text(), nil
	}
	return r
}

func unreadable(err error) error { return invalid("cannot read the inputs: %v", err) }

func isBlank(line string) bool { return strings.Trim(line, " \t\r") == "" }

func newScanner(in io.Reader, null bool) *bufio.Scanner {
	split := scanNulls
	if !null {
		in, split = withoutBOM(in), scanLines()
	}
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, MaxInput+len("\r\n"))
	scanner.Split(split)
	return scanner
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
