package plancmd

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier/internal/plan"
)

const (
	maxFileBytes = 128 << 20
	maxLineBytes = 1 << 20
	maxCells     = plan.MaxCells + maxTasks + maxMachines + 1 // with the names
)

// sheet is a file of numbers in rows, without its blank lines, comments and title.
type sheet struct {
	header       *row // nil if there is none
	rows         []row
	decimalComma bool
}

type row struct {
	line  int
	cells []string // without the empty ones at the end
}

func (r row) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", r.line, fmt.Sprintf(format, args...))
}

// readSheet hands a file's rows to use, and names the flag and the file in any error.
func readSheet(flag, path string, in io.Reader, use func(*sheet) error) (err error) {
	defer func() {
		if opening, ok := errors.AsType[*os.PathError](err); ok {
			err = opening.Err
		}
		if err != nil {
			err = invalid("%s %s: %v", flag, path, err)
		}
	}()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, textunicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(text) > maxFileBytes {
		return fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
	}
	s, err := parseSheet(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	if err != nil {
		return err
	}
	return use(s)
}

func parseSheet(text string) (*sheet, error) {
	text, comma, err := uncomment(text)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = comma, -1, comma != '\t'
	s, count := &sheet{}, 0
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return s, nil
		} else if err != nil {
			return nil, err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		r := row{cells: slices.Clone(cells)}
		r.line, _ = reader.FieldPos(0)
		switch count += len(cells); {
		case count > maxCells:
			return nil, r.errorf("there are more than %d values", plan.MaxCells)
		case len(cells) == 0:
		case s.isHeader(cells):
			s.header = &r // any before it were a title
		default:
			s.rows = append(s.rows, r)
			s.decimalComma = s.decimalComma || comma == ';' && slices.ContainsFunc(cells, hasDecimalComma)
		}
	}
}

// isHeader is true of a line of names above the values, unless a header as wide has come before it.
func (s *sheet) isHeader(cells []string) bool {
	if len(s.rows) > 0 || s.header != nil && len(s.header.cells) > 1 && len(s.header.cells) >= len(cells) {
		return false
	}
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" && !isName(cell) })
}

// uncomment empties the lines that start with "# "; a bare # may be a spreadsheet's #N/A, which must not vanish.
// It also finds the separator: the last line's that has one, since the first lines may be a title.
func uncomment(text string) (rest string, separator rune, err error) {
	var kept strings.Builder
	separator, number := ' ', 0
	for line := range strings.Lines(text) {
		if number++; len(line) > maxLineBytes {
			return "", 0, fmt.Errorf("line %d: it is over %d MiB", number, maxLineBytes>>20)
		}
		trimmed := strings.TrimSpace(line)
		if trimmed == "#" || strings.HasPrefix(trimmed, "# ") {
			line, trimmed = "\n", ""
		}
		kept.WriteString(line)
		for _, candidate := range ";\t," {
			if strings.ContainsRune(trimmed, candidate) {
				separator = candidate
				break
			}
		}
	}
	return kept.String(), separator, nil
}

// isName tells a name from a number, and from a number that is badly written.
func isName(cell string) bool {
	if cell == "" || !unicode.IsLetter([]rune(cell)[0]) {
		return false
	}
	_, err := strconv.ParseFloat(cell, 64)
	return err != nil
}

func hasDecimalComma(cell string) bool { return strings.Contains(cell, ",") && !isName(cell) }

// number reads a cell. It may be infinite, but not negative.
func (s *sheet) number(cell string) (float64, error) {
	text := cell
	if s.decimalComma {
		if strings.Contains(cell, ".") {
			return 0, fmt.Errorf("%.40q has a point, in a file with decimal commas; use one of them, and no thousands separator", cell)
		}
		text = strings.Replace(cell, ",", ".", 1)
	}
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange), math.IsNaN(value):
		return 0, fmt.Errorf("%.40q is not a number; write it like 1234.5", cell)
	case value < 0:
		return 0, fmt.Errorf("%.40s is negative", cell)
	case err != nil, value > plan.MaxValue && value != plan.Impossible:
		return 0, fmt.Errorf("%.40s is above %g", cell, plan.MaxValue)
	}
	return value, nil
}
