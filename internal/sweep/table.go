package sweep

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/job"
)

// table reads a list's records as rows, and refuses those that would put a value in the wrong column.
type table struct {
	separator *separator // nil if a record is one value
	headed    bool
	numbered  bool // the command picks columns by their numbers

	// These belong to one pass.
	source string
	in     *records
	first  row      // the header, or else the first row; it has no values if the list is empty or undivided
	names  []string // of the columns, if there is a header
	ahead  []row    // read by start, and not yet given out
}

type row struct {
	values []string
	at     int // the number of its first record
	text   string
}

// newTable divides at --colsep. Without that, a header brings the separator that is given here.
func (s *Sweep) newTable(withHeader *separator) table {
	t := table{separator: s.separator, headed: s.flags.Header != ""}
	if t.headed && t.separator == nil {
		t.separator = withHeader
	}
	return t
}

// width is the number of columns, and 0 if there is no row to tell by.
func (t *table) width() int {
	if t.separator == nil && !t.headed {
		return 1
	}
	return len(t.first.values)
}

// start reads as far as it takes to know the columns.
func (t *table) start(source string, in *records) (err error) {
	t.source, t.in, t.ahead = source, in, nil
	if t.separator == nil && !t.headed {
		return nil
	}
	if t.first, err = t.read(); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	if t.headed {
		t.first.values = t.first.values[:max(1, filled(t.first.values))]
		t.names = t.first.values
	} else {
		t.ahead = append(t.ahead, t.first)
	}
	switch {
	case t.separator == nil, !t.in.lines:
		return nil
	case filled(t.first.values) == 1:
		return t.checkLoneValue()
	}
	return t.checkDecimalCommas()
}

// holdsWords is true of lines such as a command's arguments, of which each may have another number.
func (t *table) holdsWords() bool { return !t.headed && t.separator.pattern.MatchString(" ") }

var decimalComma = regexp.MustCompile(`[0-9],[0-9]`)

// checkDecimalCommas refuses to divide a line such as a;0,5 at its comma.
func (t *table) checkDecimalCommas() error {
	rest := decimalComma.ReplaceAllString(t.first.text, "")
	if advice := t.separator.otherSeparator(rest); advice != "" && !t.separator.pattern.MatchString(rest) && !strings.Contains(rest, `"`) {
		return t.refuse(t.first, "%.60q seems to have decimal commas and another separator; %s, or put its values in double quotes", t.first.text, advice)
	}
	return nil
}

// filled is the number of values, without the empty ones at the end.
func filled(values []string) int {
	for len(values) > 0 && values[len(values)-1] == "" {
		values = values[:len(values)-1]
	}
	return len(values)
}

// checkLoneValue looks into a first line with one value, which may be a title or have another separator.
func (t *table) checkLoneValue() error {
	second, err := t.read()
	if err == nil {
		t.ahead = append(t.ahead, second)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	switch advice := t.separator.otherSeparator(t.first.text); {
	case filled(second.values) > 1 && !t.holdsWords():
		fix := "move it below a full row"
		if t.headed {
			fix = "name every column"
		}
		return t.refuse(t.first, "%.60q has one value, and line %d has %d; delete it if it is a title, or else %s",
			t.first.text, second.at, filled(second.values), fix)
	case advice != "" && len(second.values) <= 1 && len(t.first.values) == 1 && !strings.HasPrefix(t.first.text, `"`+t.first.values[0]):
		return t.refuse(t.first, "%.60q is not divided into columns; %s, or put it in double quotes if it is one value", t.first.text, advice)
	}
	return nil
}

func (t *table) refuse(r row, format string, args ...any) error {
	return invalid("%s: %s: "+format, append([]any{t.source, t.in.place(r.at)}, args...)...)
}

// next ends with io.EOF.
func (t *table) next() (values []string, err error) {
	var r row
	if len(t.ahead) > 0 {
		r, t.ahead = t.ahead[0], t.ahead[1:]
	} else if r, err = t.read(); err != nil {
		return nil, err
	}
	width := t.width()
	if t.headed && len(r.values) > width && filled(r.values) <= width {
		r.values = r.values[:width]
	}
	switch {
	case len(r.values) != width && (t.numbered || t.headed || t.in.lines && !t.holdsWords()):
		return nil, t.refuse(r, "it has %s, and %s has %d; give every row the same number, and put a value that holds the separator in double quotes",
			english.Plural(len(r.values), "column", ""), t.in.place(t.first.at), width)
	case t.headed && width > 1 && slices.Equal(r.values, t.names):
		return nil, t.refuse(r, "it repeats the header; delete it")
	}
	return r.values, nil
}

// read passes over blank lines, and those of separators alone, which is how a spreadsheet saves an empty row.
func (t *table) read() (r row, err error) {
	for {
		if r.text, err = t.in.next(); err != nil {
			return row{}, err
		}
		if r.at = t.in.at; t.in.lines && isBlank(r.text) {
			continue
		}
		if t.separator == nil {
			r.values = []string{r.text}
			return r, nil
		}
		size := len(r.text)
		r.values, err = t.separator.split(r.text, func() (string, error) {
			if !t.in.lines || size > MaxInput {
				return "", io.EOF
			}
			line, err := t.in.next()
			size += len(line) + 1
			return line, err
		})
		if _, placed := errors.AsType[*job.Error](err); placed {
			return row{}, err
		} else if err != nil {
			return row{}, t.refuse(r, "%v", err)
		}
		if !t.in.lines || filled(r.values) > 0 {
			return r, nil
		}
	}
}
